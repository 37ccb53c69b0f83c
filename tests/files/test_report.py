"""dwell report and dwell script on recordings written from short stories (see support/sketch.h)."""
import os
import pty
import re
import subprocess

import pytest

from harness import DWELL, dwell
from stories import HOSTILE_NAMES, MS, hostile_story, is_safe, sketch

STEP = "_start;__libc_start_main;main;libdb.so:step"
DATABASE = f"""
1 thread db
1 run 0 20 {STEP};libdb.so:parse@7+skip@3 count=20
1 run 20 30 {STEP};libdb.so:parse@9;libc.so.6:write;k:copy count=10
1 wait 30 60 {STEP};libdb.so:;libc.so.6:fdatasync;k:io_schedule by=disk
1 wait 60 100 {STEP};libdb.so:commit;libc.so.6:fdatasync;k:io_schedule by=disk
1 call 60 100 main;libc.so.6:fdatasync call=fdatasync args=3
"""


def pool(size, end):
    return "".join(f"{tid} thread pool-{tid} pid=1\n"
                   f"{tid} wait 0 {end} worker;libc.so.6:pthread_cond_wait;libc.so.6:futex_wait unfinished\n"
                   for tid in range(100, 100 + size))


def verdict(recording):
    return " ".join(recording.read("report").split("\n\n")[1].split())


def test_the_verdict_names_the_wait_and_the_library_call_that_made_it(folder):
    recording = sketch(folder, DATABASE)
    assert verdict(recording).startswith(
        "70% of the time was spent waiting for the disk in fdatasync under step")
    text = recording.read("report")
    assert "disk: step (fdatasync), 2 waits, longest 40.0 ms" in text
    assert "57% main > step > commit > fdatasync" in text
    assert "write (libc.so.6), 100% in the kernel, mostly in copy" in text
    assert "fdatasync(3) = 0 at 0.060 s" in text


def test_a_count_that_leaves_out_waits_is_a_lower_bound(folder):
    story = ("1 thread db\n1 wait 0 10 main;libc.so.6:fdatasync;k:io_schedule by=disk\n"
             "1 wait 10 30 main;libc.so.6:fdatasync;k:io_schedule by=disk count=0\n")
    assert "disk: main (fdatasync), at least 1 wait\n" in sketch(folder, story).read("report")


def test_no_longest_wait_is_named_that_is_shorter_than_the_mean(folder):
    story = ("1 thread db\n1 wait 0 1 main;libc.so.6:fdatasync;k:io_schedule by=disk\n"
             "1 short 1 31 main;libc.so.6:fdatasync;k:io_schedule weight=30 count=10 by=disk\n")
    recording = sketch(folder, story)
    assert "disk: main (fdatasync), 11 waits\n" in recording.read("report")
    wait, = recording.report()["waits"]
    assert 31 * MS / 11 <= wait["longest_ns"] <= 3 * MS


def test_two_thousand_idle_threads_do_not_bury_the_rest(folder):
    recording = sketch(folder, DATABASE + pool(2000, 100))
    assert verdict(recording).startswith("70% of the time was spent waiting for the disk")
    text = recording.read("report")
    assert "pool-* (2,000 threads)" in text and len(text.splitlines()) < 45
    assert recording.report()["idle_weight"] == 2000 * 100 * MS
    assert len(re.findall(r"pool-\d+ \d+", recording.read("report", "--all"))) == 2000


def test_a_quiet_wait_is_shown_when_nothing_else_goes_on(folder):
    story = "1 thread client\n1 wait 0 100 main;fetch;recv call=recvfrom\n" + pool(50, 100)
    assert verdict(sketch(folder, story)) == (
        "100% of the time was spent waiting for a pipe or socket in recv under fetch.")


def test_five_hundred_short_processes_are_one_row_and_their_parent_is_idle(folder):
    story = "1 thread make\n" + "".join(
        f"{pid} thread cc parent=1\n{pid} run {pid} {pid + 1} main;compile\n"
        f"1 wait {pid} {pid + 1} wait4 by={pid}\n"
        for pid in range(2, 502))
    recording = sketch(folder, story)
    assert "cc (500 processes)" in recording.read("report")
    assert verdict(recording) == "100% of the time was spent running in compile under main."


def test_processes_that_reuse_a_pid_stay_apart(folder):
    story = "1 thread make\n1 run 0 60 main\n" + "".join(
        f"2 thread {name} parent=1\n2 run {2 * turn} {2 * turn + 1} main\n"
        for turn, name in enumerate(["cc"] * 20 + ["ld"] * 10))
    text = sketch(folder, story).read("report")
    assert "31 threads in 31 processes" in text
    assert "cc (20 processes)" in text and "ld (10 processes)" in text


def test_a_thread_that_calls_exec_stays_in_its_process(folder):
    text = sketch(folder, """
        1 thread make
        1 run 0 30 main
        2 thread old parent=1
        3 thread helper pid=2 parent=2
        2 run 0 10 main
        3 run 0 10 start
        2 thread new parent=3
        2 run 11 20 main""").read("report")
    assert "4 threads in 2 processes" in text


def test_lock_waits_are_grouped_by_lock_and_charged_to_the_holder(folder):
    recording = sketch(folder, """
        1 thread hog
        2 thread b pid=1
        3 thread c pid=1
        1 run 0 40 hog;hold;spin
        2 wait 0 40 brief;pthread_mutex_lock by=1 lock=table_lock
        2 run 40 41 brief
        3 wait 0 41 brief;pthread_mutex_lock by=2 lock=table_lock""")
    text = recording.read("report")
    assert "99% hog (mostly running): hog > hold > spin" in text
    assert "table_lock, 2 waits, longest 41.0 ms, 2 threads" in text
    locks = recording.report()["locks"]
    assert [(lock["name"], lock["weight"]) for lock in locks] == [("table_lock", 81 * MS)]


def test_incomplete_stacks_are_listed_by_reason_and_binary_with_the_fix(folder):
    recording = sketch(folder, "1 thread a\n1 run 0 6 main\n1 run 6 9 ?;/lib/libasm.so:\n1 lost 9 10 [lost]")
    text = recording.read("report")
    assert "60% of the time has whole stacks; 1.00 ms (10%) was lost" in text
    assert re.search(r"30% +3.00 ms +no unwind table or frame pointer, in libasm.so\n"
                     r".*-fno-omit-frame-pointer", text)


def test_results_of_calls_read_as_in_trace(folder):
    recording = sketch(folder, "1 thread a\n1 run 0 9 main\n1 call 0 3 main call=read result=-512\n"
                               "1 call 3 6 main call=open result=-2\n1 call 6 9 main call=mmap result=4096")
    for command in ("report", "script"):
        assert re.findall(r"\(\) = (-1 \w+|\w+)", recording.read(command)) == [
            "-1 ERESTARTSYS", "-1 ENOENT", "0x1000"]


def test_trees(folder):
    recording = sketch(folder, DATABASE)

    def tree(*options):
        rows = recording.report(*options)["tree"]
        return [(row["depth"], row["function"], row["weight"] // MS) for row in rows]

    assert "io_schedule" not in recording.read("report", "--top-down")
    assert tree("--top-down", "--kernel", "--min-percent", 35)[2:] == [
        (2, "main", 100), (3, "step", 100), (4, "commit", 40), (5, "fdatasync", 40), (6, "io_schedule", 40)]
    assert tree("--bottom-up")[:3] == [(0, "fdatasync", 70), (1, "commit", 40), (2, "step", 40)]
    assert [row for row in tree("--bottom-up", "--kernel", "--no-inline") if not row[0]] == [
        (0, "io_schedule", 70), (0, "parse", 20), (0, "copy", 10)]
    assert re.search(r"20% +20.0 ms +100% +20.0 ms +- skip_\[i\]\n", recording.read("report", "--top-down"))


def test_lines(folder):
    recording = sketch(folder, DATABASE)
    lines = recording.report("--lines", "parse")["lines"]
    assert [(line["line"], line["weight"], line["self_weight"]) for line in lines] == [
        (7, 20 * MS, 0), (9, 10 * MS, 0)]
    assert re.search(r"100% +20.0 ms +20.0 ms +source.c:3", recording.read("report", "--lines", "skip"))
    assert "build with -g" in recording.read("report", "--lines", "main")
    assert "did you mean 'parse'" in dwell("report", "-i", recording.path, "--lines", "pars", status=1).stderr


def test_a_recording_of_counters_alone_is_weighed_by_the_first_with_samples(folder):
    recording = sketch(folder, "1 thread a\n1 count 1 1 main;touch event=page-faults weight=1500\n"
                               "1 count 2 2 main event=cycles:u weight=7")
    assert "1,500 of page-faults" in recording.read("report")
    assert "for --event: cycles:u\n" in recording.read("report")
    assert recording.report("--event", "cycles")["weight"] == 7
    refusal = dwell("report", recording.path, "--event", "x", status=1).stderr
    assert "it has cpu-clock, page-faults, cycles:u" in refusal
    assert "--backend bpf" in dwell("report", recording.path, "--view", "blame", status=1).stderr


def test_filters_and_standard_input(folder):
    recording = sketch(folder, "1 thread a,b\n2 thread c pid=1\n3 thread d\n"
                               "1 run 0 1 f\n2 run 0 2 f\n3 run 0 4 f")
    for options, weight in ((("--pid", "1"), 3), (("--tid", "2, 3"), 6), (("--comm", "a,b"), 1),
                            (("--comm", "c,d"), 6), (("--time", "1ms,"), 4), (("--time", ",0.001"), 3),
                            (("--state", "blocked"), 0)):
        assert recording.report(*options)["weight"] == weight * MS, options
    assert "nothing in the recording matches" in dwell("report", recording.path, "--pid", 9).stderr
    piped = dwell("report", "-i", "-", input=recording.path.read_bytes(), encoding=None)
    assert piped.stdout.decode() == recording.read("report")


@pytest.mark.parametrize("options", [
    "--state asleep", "--pid x", "--pid 1,", "--time 3", "--time 3,2", "--view up", "--itrace=i10",
    "--symfs /dev/null/x", "--limit 0", "--min-percent nan", "--top-down --bottom-up"])
def test_bad_options_are_usage_errors(options):
    assert re.split("[ =]", options)[0] in dwell("report", *options.split(), status=2).stderr


def test_unreadable_inputs_say_why(folder):
    assert "dwell record -- CMD" in dwell("report", cwd=folder, status=1).stderr
    for content, reason in ((b"", "empty"), (b"abc", "too short"), (b"#!/bin/sh\n", "neither")):
        (folder / "file").write_bytes(content)
        assert reason in dwell("report", folder / "file", status=1).stderr
    assert "is a directory" in dwell("script", folder, status=1).stderr


def parse_script(text):
    """Reads as the importers of perf script's text do: (comm, time, weight, event, frames from the leaf)."""
    entries = []
    for block in text.split("\n\n")[:-1]:
        header, *lines = block.split("\n")
        match = re.match(r"([^\s#].+?)\s+\d+/\d+\s+(\d+\.\d+):\s+(\d+) (\S+): ", header)
        comm, time, weight, event = match.groups()
        frames = [re.fullmatch(r"\s+[0-9a-f]+ (.+) \((\S*)\)", line)[1] for line in lines]
        entries.append((comm.strip(), float(time), int(weight), event, frames))
    return entries


def test_script_has_every_sample_wait_and_call_once_in_time_order(folder):
    recording = sketch(folder, DATABASE + "2 thread other\n2 run 5 15 spin count=4")
    entries = parse_script(recording.read("script"))
    assert [entry[1] for entry in entries] == sorted(entry[1] for entry in entries)
    assert [entry[3] for entry in entries] == ["wall-time"] * 36 + ["syscall"]
    assert sum(entry[2] for entry in entries[:-1]) == 110 * MS
    assert entries[0][4][:3] == ["skip", "parse", "step"]
    assert entries[-2][4][:3] == ["[blocked: disk]", "io_schedule", "fdatasync"]


def test_hostile_names_stay_text(folder):
    name = r"#\x1b[2J\x0a" + "\u00e9" * 300
    recording = sketch(folder, hostile_story() + f"""
        90 thread {name}
        90 wait 0 10 ?;{name};pthread_mutex_lock by=1 lock={name}""")
    for command in ("report", "report --all", "report --top-down", "report --bottom-up --kernel",
                    "report --json", "report --view critical-path", "report --view blame"):
        assert is_safe(recording.read(*command.split())), command
    script = recording.read("script").replace("\t", " ")
    assert is_safe(script) and len(parse_script(script)) == 4 * len(HOSTILE_NAMES) + 1


@pytest.mark.parametrize("no_color", ["", "1"])
def test_colour_is_for_terminals_without_no_color(folder, no_color):
    recording = sketch(folder, DATABASE)
    controller, terminal = pty.openpty()
    with open(controller, "rb", 0) as screen, open(terminal, "wb") as output:
        subprocess.run([DWELL, "report", recording.path], stdout=output, check=True,
                       env={**os.environ, "TERM": "xterm", "NO_COLOR": no_color})
        assert (b"\x1b[" in screen.read(4096)) == (not no_color)


def test_a_resumed_wait_keeps_its_kind(folder):
    recording = sketch(folder, "1 thread app\n1 wait 0 10 main;libc.so.6:nanosleep call=restart_syscall\n")
    assert [wait["kind"] for wait in recording.report()["waits"]] == ["sleep"]


def test_stopped_time_is_one_row_and_never_idle(folder):
    stop = "k:get_signal;k:do_signal_stop;k:schedule"
    recording = sketch(folder, f"""
        1 thread server
        2 thread spare pid=1
        3 thread shell
        1 wait 0 100 main;epoll_wait;{stop} call=epoll_wait by=3
        2 wait 0 100 worker;pthread_cond_wait;{stop} call=futex lock=jobs by=3
        3 run 0 100 main;think""")
    assert verdict(recording).startswith("67% of the time was spent stopped by a signal, a debugger or the freezer;")
    report = recording.report()
    assert [(wait["kind"], wait["weight"], wait["idle"]) for wait in report["waits"]] == [("stopped", 200 * MS, False)]
    assert not report["locks"]
    assert "200 ms  stopped, waiting for\n" in recording.read("report")


def test_a_wait_that_a_timer_ended_is_nobodys_doing(folder):
    recording = sketch(folder, """
        1 thread node
        2 thread child
        1 wait 0 40 main;epoll_pwait by=timer socket=/run/child role=reply
        1 wait 40 70 main;epoll_pwait by=2 socket=/run/child role=reply
        1 run 70 100 main;work
        2 run 40 70 main;reply""")
    cause = recording.report()["causes"][0]
    assert (cause["function"], cause["weight"]) == ("epoll_pwait", 30 * MS)
    assert [culprit["comm"] for culprit in cause["culprits"]] == ["child"]


@pytest.mark.parametrize("wait, idle", [
    ("python3.11:;libc.so.6:pthread_cond_timedwait", False),
    ("libpython3.12.so.1.0:take_gil+PyCOND_TIMEDWAIT;libc.so.6:pthread_cond_timedwait", False),
    ("python3.11:;libopenblas.so.0:;libc.so.6:pthread_cond_timedwait", True),
    ("python3.11:;libc.so.6:sem_wait", True)])
def test_waiting_for_pythons_gil_is_not_idle(folder, wait, idle):
    recording = sketch(folder, f"1 thread a\n2 thread b pid=1\n1 run 0 9 main\n2 wait 0 9 main;{wait} call=futex")
    assert [each["idle"] for each in recording.report()["waits"]] == [idle]


def test_the_verdict_and_the_row_name_the_same_caller(folder):
    recording = sketch(folder, "1 thread a\n1 run 0 9 main;call;json.so:;python:")
    assert verdict(recording).endswith("running in [python] under [json.so], called from call.")
    assert "ms  [python] under [json.so]\n" in recording.read("report")


def test_a_file_cut_before_its_first_sample_is_an_error(folder):
    recording = sketch(folder, "")
    assert recording.report()["weight"] == 0
    recording.path.write_bytes(recording.path.read_bytes() + b"the start of a chunk")
    done = dwell("report", recording.path, status=1)
    assert "before its first sample" in done.stderr and not done.stdout


EXEC = """1 thread bash\n2 thread long parent=1\n1 run 0 5 start\n2 run 5 500 work\n1 wait 5 500 wait4 by=2
          1 becomes short\n1 run 500 600 work"""


def test_time_before_an_exec_is_not_put_down_to_the_last_program(folder):
    recording = sketch(folder, EXEC)
    assert re.search(r"\n  bash, then short 1 +600 ms", recording.read("report"))
    assert re.search(r"\n  bash 1 +500 ms", recording.read("report", "--comm", "bash"))
    steps = re.findall(r"([\d.]+) s  (\w+) \d", recording.read("report", "--view", "critical-path"))
    assert steps == [("0.005", "long"), ("0.500", "short")]


POOL = """1 thread a\n2 thread b pid=1 parent=1\n3 thread c pid=1 parent=1\n1 run 0 2 start
          2 run 2 80 quick\n1 wait 2 80 result by=2\n2 wait 80 110 idle unfinished\n3 wait 100 110 idle unfinished
          1 run 100 110 finish\n"""


@pytest.mark.parametrize("story, path", [
    ("3 run 2 100 slow\n1 run 80 81 take\n1 wait 81 100 result by=3", dict(slow=98)),
    ("3 wait 2 81 idle by=1\n3 run 81 100 slow\n1 run 80 81 give\n1 wait 81 100 result by=3",
     dict(quick=78, give=1, slow=19)),
    ("3 run 2 100 slow\n1 run 80 95 use\n1 wait 95 100 result by=3", dict(quick=78, use=15, slow=5)),
    ("3 run 2 100 slow\n1 run 80 81 take\n1 wait 81 100 lock by=3", dict(quick=78, take=1, slow=19)),
], ids=["side by side", "one after the other", "with work between", "in another place"])
def test_the_critical_path_of_a_pool_has_the_jobs_that_gated_it(folder, story, path):
    stacks = sketch(folder, POOL + story).folded("--view", "critical-path")
    assert {stack[-1]: weight // 1000 for stack, weight in stacks.items()} == dict(start=2, finish=10, **path)
