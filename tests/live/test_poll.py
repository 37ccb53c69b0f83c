"""What only the poll back end must get right: finding threads by itself, and stopping them safely."""
import contextlib
import json
import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import (Recording, as_nobody, assert_time_adds_up, record, started, wait_until, wait_until_recording,
                     weight_in, workload)
from hung import asleep, thread_states
from marks import needs_root
from steal import stolen_us

polling = pytest.mark.backends("poll", "poll-stops")
stopping = pytest.mark.backends("poll-stops")


def is_traced(pid):
    return any("TracerPid:\t0\n" not in path.read_text(errors="replace")
               for path in Path(f"/proc/{pid}/task").glob("*/status"))


def is_suspended(pid):
    return "State:\tT" in Path(f"/proc/{pid}/status").read_text()


@polling
def test_the_summary_says_what_is_missing_or_risked(backend, folder):
    summary = backend.record(folder, "true").stderr
    assert "--allow-stops" in summary and "wakers" in summary
    assert ("cut a read or write short" if backend.flags else "sudo") in summary


@polling
def test_orphans_are_followed(backend, folder):
    shutil.copy(shutil.which("sleep"), folder / "daemon")
    recording = backend.record(folder, "sh", "-c", "(setsid ./daemon 0.3 &); sleep 0.6")
    stacks = recording.folded("--comm", "daemon", "--state", "blocked")
    assert weight_in(stacks, "__libc_start_main", "clock_nanosleep") > 200_000
    assert_time_adds_up(recording.report())


@pytest.mark.backends("poll")
def test_an_orphan_that_a_sleeping_subreaper_adopts_is_followed(backend, folder):
    recording = backend.record(folder, workload("subreaper.c"))
    assert weight_in(recording.folded(), "wait_as_orphan") > 0.5 * int(recording.stdout) - stolen_us()
    assert_time_adds_up(recording.report())


@pytest.mark.backends("poll")
def test_a_long_wait_is_not_named_from_the_library_that_was_there_before(backend, folder):
    libraries = [workload("plugins.c", ("-O2", "-shared", "-fPIC", f"-DPLUGIN=plugin_{name}")) for name in "ab"]
    recording = backend.record(folder, workload("plugins.c"), *libraries)
    assert weight_in(recording.folded(), "wait_in", "plugin_b") > 0.7 * int(recording.stdout) - stolen_us()


@polling
@pytest.mark.parametrize("attempt", range(3))  # What poll sees of it depends on the moment.
def test_an_exec_by_another_thread_than_the_first(backend, folder, attempt):
    recording = backend.record(folder, workload("unruly.c"), "exec")
    stacks = {stack: weight for stack, weight in recording.folded().items() if stack[0] == "sleep"}
    assert weight_in(stacks, "__libc_start_main", "clock_nanosleep") > 200_000
    assert_time_adds_up(recording.report())


@pytest.mark.backends("poll")
def test_a_crowd_is_found_in_spite_of_few_descriptors(backend, folder):
    limited = ("sh", "-c", 'ulimit -n 200; exec "$@"', "-")
    with started(*limited, *backend.command("record", "-q", workload("unruly.c"), "crowd", 300), cwd=folder,
                 **backend.user) as recorder:
        assert recorder.wait() == 0
    report = Recording(folder / "dwell.data").report()
    assert len(report["threads"]) == 301
    assert_time_adds_up(report)


@needs_root
@pytest.mark.backends("poll")
def test_a_program_that_may_not_be_read_keeps_its_time(backend, folder):
    Path(shutil.copy(shutil.which("sleep"), folder / "secret")).chmod(0o711)
    recording = backend.record(folder, "sh", "-c", "exec ./secret 0.3")
    assert "not dumpable" in recording.stderr
    assert weight_in(recording.folded("--state", "blocked"), "[unsampled wait]") > 200_000


@stopping
def test_stops_lose_and_repeat_no_signal(backend, folder):
    recording = backend.record(folder, workload("unruly.c"), "signals", 20000)
    assert recording.stdout == "20000\n"
    assert weight_in(recording.folded("--state", "running"), "take_signals") > 0


@stopping
def test_stops_leave_exits_and_execs_alone(backend, folder):
    recording = backend.record(folder, workload("unruly.c"), "churn", 1)
    assert recording.stdout == "0\n"
    assert_time_adds_up(recording.report())


@stopping
def test_an_exec_that_kills_a_traced_thread_does_not_hang(backend, folder):
    with started(workload("busy_exec.c"), stdin=subprocess.PIPE, **backend.user) as target:
        assert target.stdout.readline() == "ready\n"
        recording = backend.record(folder, "-p", target.pid, "--for", 2, timeout=30)
        target.communicate(timeout=30)
        assert target.returncode == 0
    assert weight_in(recording.folded("--state", "running"), "spin") > 0


@needs_root
def test_a_new_process_is_not_stopped_in_its_exec_of_a_setuid_program(folder):
    if os.statvfs(folder).f_flag & os.ST_NOSUID or "NoNewPrivs:\t1" in Path("/proc/self/status").read_text():
        pytest.skip("setuid has no effect here")
    owner = 54321  # Nobody's in particular, so the program gives no rights.
    program = shutil.copy(workload("setuid_execs.c"), folder)
    os.chown(program, owner, owner)
    os.chmod(program, 0o4755)
    output = record(folder, "--backend", "poll", "--allow-stops", workload("setuid_execs.c"), 100, program,
                    **as_nobody()).stdout

    # The guard holds for the first 8 ms that a process runs.
    users = [int(user) for user, ran_us in map(str.split, output.splitlines()) if int(ran_us) < 8000]
    assert len(users) > 50 and set(users) == {owner}


@stopping
def test_job_control_works_during_stops(backend, folder):
    with asleep(workload("deadlock.c"), "spin", awake=1, **backend.user) as process:
        with started(*backend.command("record", "-q", "-p", process.pid), cwd=folder, **backend.user):
            for _ in range(10):
                time.sleep(0.02)
                process.send_signal(signal.SIGSTOP)
                wait_until(lambda: set(thread_states(process.pid)) == {"T"}, "it stop")
                process.send_signal(signal.SIGCONT)
                wait_until(lambda: "R" in thread_states(process.pid), "it run again")


@stopping
@pytest.mark.parametrize("number", [signal.SIGTSTP, signal.SIGTTIN, signal.SIGSTOP], ids=lambda number: number.name)
def test_a_suspended_dwell_holds_no_thread(backend, folder, number):
    def suspend():
        recorder.send_signal(number)  # Again and again, as dwell undoes a SIGSTOP that would hold a thread.
        time.sleep(0.02)
        return is_suspended(recorder.pid)

    # Four threads share one CPU, so a request for a stop is nearly always waiting for one of them.
    one_cpu = ("taskset", "-c", min(os.sched_getaffinity(0)))
    with contextlib.ExitStack() as stack:
        pids = [stack.enter_context(started(*one_cpu, "sh", "-c", "while :; do :; done", **backend.user)).pid
                for _ in range(4)]
        command = ("env", "--default-signal", *backend.command("record", "-q", "-p", ",".join(map(str, pids))))
        recorder = stack.enter_context(started(*command, cwd=folder, process_group=0, **backend.user))
        wait_until_recording(folder / "dwell.data")
        for _ in range(5):
            wait_until(suspend, "dwell suspended")
            assert number == signal.SIGSTOP or not any(map(is_traced, pids))
            wait_until(lambda: not is_suspended(recorder.pid) or not any(map(is_traced, pids)), "them released", 10)
            recorder.send_signal(signal.SIGCONT)
            wait_until(lambda: any(map(is_traced, pids)), "stops again")
        recorder.terminate()
        assert recorder.wait(60) == 0


@stopping
def test_io_urings_workers_are_never_stopped(backend, folder):
    recording = backend.record(folder, workload("ring_reads.c"))
    if not recording.stdout:
        pytest.skip("io_uring is not allowed here")
    reads, spoiled = map(int, recording.stdout.split())
    assert reads > 0 and spoiled == 0
    assert any(thread["name"].startswith("iou-wrk") for thread in recording.report()["threads"])


@polling
def test_the_target_runs_on_whenever_dwell_is_killed(backend, folder):
    chance = random.Random(1)
    with asleep(workload("stuck.c"), "busy", awake=2, **backend.user) as process:
        for _ in range(10):
            with started(*backend.command("record", "-p", process.pid), cwd=folder, **backend.user):
                time.sleep(chance.uniform(0.01, 0.1))
            assert not is_traced(process.pid) and not set(thread_states(process.pid)) & set("tTZ")
        counts = json.loads(process.communicate("")[0])
    assert backend.flags or counts["interrupted"] == counts["cut_short"] == 0


@polling
def test_brief_threads_get_no_running_time_that_they_did_not_have(backend, folder):
    recording = backend.record(folder, workload("brief_threads.c"))
    threads = recording.report()["threads"]
    assert len(threads) > 1
    used_us = int(recording.stdout) + 30_000  # With its exit, and the guess at when that was.
    assert sum(thread["running_ns"] for thread in threads) / 1000 < 1.1 * used_us + stolen_us()


@pytest.mark.backends("poll")
@pytest.mark.parametrize("script", ["read line", "read line; sleep 0.1; echo again; read line"],
                         ids=["exit", "several-waits"])
def test_what_happens_while_dwell_is_suspended_is_lost_and_not_dropped(backend, folder, script):
    with started("sh", "-c", script, stdin=subprocess.PIPE, **backend.user) as target, \
            started(*backend.command("record", "-q", "-p", target.pid), cwd=folder, **backend.user) as recorder:
        wait_until_recording(folder / "dwell.data")
        recorder.send_signal(signal.SIGSTOP)
        wait_until(lambda: is_suspended(recorder.pid), "dwell suspended")
        print(file=target.stdin, flush=True)
        target.stdout.readline()
        time.sleep(0.6)
        recorder.send_signal(signal.SIGCONT)
        recorder.terminate()
        assert recorder.wait(60) == 0
    report = Recording(folder / "dwell.data").report()
    thread, = report["threads"]
    assert thread["lost_ns"] + thread["runnable_ns"] + thread["running_ns"] > 0.55e9 and thread["lost_ns"] > 0
    assert any("suspended" in note for note in report["notes"])
