"""dwell trace, on every back end."""
import json
import re
import signal
import subprocess

import pytest

from harness import NO_FRAME_POINTERS, dwell, started, workload
from hung import asleep
from marks import IS_ARM64
from steal import stolen_us

on_each_kind = pytest.mark.backends("bpf", "perf", "perf-user", "poll")


def sees_whole_calls(backend):
    """Otherwise calls are inferred from waits."""
    return not backend.unprivileged


def trace(backend, folder, *arguments, **options):
    done = backend.dwell("trace", "--json", "-o", folder / "calls", *arguments, cwd=folder, **options)
    return [json.loads(line) for line in (folder / "calls").read_text().splitlines()], done


@on_each_kind
def test_forty_slow_calls_among_120000_are_all_found_and_none_invented(backend, folder):
    calls, done = trace(backend, folder, "--duration", 5, "-e", "ppoll", workload("slow_calls.c"), "needles")
    truly_slow = [[int(us) * 1000 for us in line.split()] for line in done.stdout.splitlines()]
    missable = 0 if sees_whole_calls(backend) else stolen_us() // 20000
    assert 40 - missable <= sum("slow_caller" in call["stack"] for call in calls) <= 40
    for call in calls:
        is_fast = call["args"].endswith(", 0")
        # perf borrows a sample's stack, and has none for a fast call that the machine has held up between two.
        if backend.name != "perf" or not is_fast or "_start" in call["stack"]:
            assert call["stack"][-1] == "_start" and "needles" in call["stack"]
        assert (call["syscall"], call["comm"], call["pid"]) == ("ppoll", "slow_calls", call["tid"])
        assert re.fullmatch(r"NULL, 0, \S+, NULL, " + ("40" if "slow_caller" in call["stack"] else "0"), call["args"])
        states = ("running_ns", "runnable_ns", "blocked_ns", "lost_ns")
        assert sum(call[state] for state in states) == call["duration_ns"]
        middle_ns = call["time_ns"] + call["duration_ns"] // 2
        (start_ns, end_ns), = [(start, end) for start, end in truly_slow if start <= middle_ns <= end]
        if sees_whole_calls(backend):
            assert call["result"] == 0 and 5_000_000 <= call["duration_ns"] <= end_ns - start_ns + 1000
            assert call["blocked_ns"] > 20_000_000 or is_fast
    assert sees_whole_calls(backend) or "block" in done.stderr


@pytest.mark.backends("bpf")
def test_calls_that_never_leave_the_cpu_are_timed(backend, folder):
    script = """if True:
        import os, time
        for size in range(1, 41):
            start_ns = time.thread_time_ns()
            os.getrandom(size << 18)
            print(size << 18, time.thread_time_ns() - start_ns)"""
    calls, done = trace(backend, folder, "--duration", 5, "-e", "getrandom", "--", "/usr/bin/python3", "-c", script)
    slow_sizes = {size for size, ns in map(str.split, done.stdout.splitlines()) if int(ns) > 7_000_000}
    assert slow_sizes and slow_sizes <= {str(call["result"]) for call in calls}


@pytest.mark.arm64
@on_each_kind
def test_arguments_and_errors_are_readable(backend, folder):
    calls, _ = trace(backend, folder, "--duration", 30, "--", workload("slow_calls.c"), "arguments")
    # A busy disk can make it slow to create the innocent file.
    last = {call["syscall"]: call for call in calls
            if "answer_slowly" not in call["stack"] and "O_CREAT" not in call["args"]}
    assert last["openat"]["args"] == 'AT_FDCWD, "a \\"fifo\\"\033", O_RDONLY|O_CLOEXEC'
    assert re.fullmatch(r'3<(/.*/)?a "fifo"\033>, 0x\w+, 1', last["read"]["args"])
    if sees_whole_calls(backend):
        assert (last["openat"]["result"], last["openat"]["error"]) == (3, None)
        assert (last["rt_sigtimedwait"]["result"], last["rt_sigtimedwait"]["error"]) == (-11, "EAGAIN")
        assert last["ppoll" if IS_ARM64 else "pause"]["error"] == "ERESTARTNOHAND"
    else:
        assert last["rt_sigtimedwait"]["result"] is None


@on_each_kind
def test_text_goes_to_standard_error_with_a_stack_under_each_call(backend, folder):
    done = backend.dwell("trace", "--duration", 30, "-e", "openat,rt_sigtimedwait", workload("slow_calls.c"),
                         "arguments", cwd=folder)
    assert done.stdout == "" and "\033" not in done.stderr and " read(" not in done.stderr
    assert re.search(r"^ *\d+\.\d{3} \(\d+\.\d{3} ms\): slow_calls/\d+ "
                     r'openat\(AT_FDCWD, ".*\\x1b", .*\) = [3?]\n'
                     r"    running .*, runnable .*, blocked .*\n"
                     r"(      .*\n)+      arguments ", done.stderr, re.M)
    assert ("= -1 EAGAIN (" in done.stderr) == sees_whole_calls(backend)


@on_each_kind
def test_calls_across_the_edges_have_lower_bounds(backend, folder):
    with asleep(workload("stuck.c"), **backend.user) as process:
        options = ("--duration", 50, "-p", process.pid, "--for", "300ms")
        calls, _ = trace(backend, folder, *options)
        text = backend.dwell("trace", "-e", "read", *options).stderr
    assert len(calls) == 7
    for call in calls:
        assert call["began_earlier"] and call["unfinished"] and call["result"] is None
        assert call["duration_ns"] == call["blocked_ns"] >= 50_000_000
        assert call["comm"] in call["stack"] or "main" in call["stack"]
    assert re.search(r"\(>= [\d.]+ ms\): in_read/\d+ read\(3<pipe:\[\d+\]>, 0x\w+, 1\) = \?\n"
                     r".*began earlier; still in progress", text)


@on_each_kind
def test_a_call_is_printed_while_the_command_runs(backend):
    command = backend.command("trace", "--duration", 50, "--json", "sh", "-c", "sleep 0.2; read x; exit 7")
    with started(*command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, **backend.user) as tracer:
        assert json.loads(tracer.stderr.readline())["duration_ns"] >= 50_000_000
        tracer.communicate("\n")
        assert tracer.returncode == 7


@on_each_kind
def test_a_closed_pipe_ends_the_trace(backend):
    with started("sh", "-c", "while sleep 0.05; do :; done", **backend.user) as target:
        command = backend.command("trace", "--duration", 20, "-o", "-", "-p", target.pid)
        with started(*command, stderr=subprocess.PIPE, **backend.user) as tracer:
            assert " ms): " in tracer.stdout.readline()
            tracer.stdout.close()
            assert tracer.wait(60) == 0 and "writing" not in tracer.stderr.read()
        assert target.poll() is None


@pytest.mark.backends("bpf", "poll")
def test_ctrl_c_ends_an_attached_trace_with_its_summary(backend):
    with started("sh", "-c", "while sleep 0.05; do :; done", **backend.user) as target:
        command = backend.command("trace", "--duration", 20, "-S", "-o", "-", "-p", target.pid)
        with started(*command, **backend.user) as tracer:
            tracer.stdout.readline()
            tracer.send_signal(signal.SIGINT)
            assert "p99" in tracer.stdout.read() and tracer.wait() == 0


@pytest.mark.backends("bpf", "poll")
def test_the_summary_matches_the_calls(backend, folder):
    lines, _ = trace(backend, folder, "--duration", 30, "-S", "-e", "clock_nanosleep", "--", "sh", "-c",
                     "sleep 0.1; sleep 0.3; sleep 0.2")
    *calls, whole, path = lines
    durations = sorted(call["duration_ns"] for call in calls)
    for row in whole, path:
        assert (row["calls"], row["errors"], row["total_ns"]) == (3, 0, sum(durations))
        assert row["p50_ns"] == pytest.approx(durations[1], rel=0.004)
        assert row["p99_ns"] == row["max_ns"] == durations[2]
    assert "stack" not in whole and path["stack"] in [call["stack"] for call in calls]
    text = backend.dwell("trace", "--duration", 30, "--summary", "-q", "sleep", "0.1").stderr
    assert re.fullmatch(r" +calls +errors .*\n +1 +0 .* clock_nanosleep\n +1 +0 .*nanosleep < .*\n", text)


@on_each_kind
def test_depth_limits_apply(backend, folder):
    calls, _ = trace(backend, folder, "--duration", 30, "--user-depth", 2, "--kernel-depth", 0, "--no-inline",
                     "-e", "clock_nanosleep", "sleep", "0.1")
    assert [len([name for name in call["stack"] if name != "[truncated]"]) for call in calls] == [2]


@pytest.mark.backends("bpf", "perf")
@pytest.mark.parametrize("depth", [(), ("--user-depth", 0)], ids=["stacks", "no-stacks"])
def test_a_32_bit_programs_calls_have_their_own_names(backend, folder, depth):
    try:
        program = workload("slow_calls.c", NO_FRAME_POINTERS + ("-m32",))
    except subprocess.CalledProcessError:
        pytest.skip("gcc cannot build 32-bit programs")
    calls, _ = trace(backend, folder, "--duration", 0, *depth, "--", program, "getppid", 5)
    names = [call["syscall"] for call in calls]
    assert names.count("getppid") == 5 and "set_thread_area" in names and "semget" not in names


def test_mistakes_are_explained():
    assert "'raed' is not one" in dwell("trace", "-e", "read,raed", "true", status=2).stderr
    assert "'soon'" in dwell("trace", "--duration", "soon", "true", status=2).stderr
    assert "no system call took 10" in dwell("trace", "--duration", "10s", "true").stderr
    assert "try -e openat" in dwell("trace", "-e", "trace=open", "true").stderr
    assert "no-such-command" in dwell("trace", "no-such-command", status=127).stderr
    assert "/no/folder" in dwell("trace", "-o", "/no/folder", "true", status=1).stderr
    full = dwell("trace", "--duration", 20, "-o", "/dev/full", "sleep", "0.1", status=1)
    assert "No space left" in full.stderr


@pytest.mark.arm64
@pytest.mark.backends("bpf")
def test_an_exec_has_the_old_programs_arguments_and_stack(backend, folder):
    calls, _ = trace(backend, folder, "--duration", 0, "-e", "execve", "--", "sh", "-c", "/bin/true; :")
    (call,) = calls
    assert call["args"].startswith('"/bin/true", 0x') and call["result"] == 0
    assert "execve" in call["stack"][0] and any(name.startswith("__libc_start_") for name in call["stack"])

    calls, _ = trace(backend, folder, "--duration", 0, "-e", "execve", "--", workload("fork_and_exec.c"))
    assert [call["args"].split(",")[0] for call in calls] == ['"/bin/true"']


@pytest.mark.backends("bpf")
def test_an_empty_path_is_shown_as_it_was_passed(backend, folder):
    script = "import os; os.execve(os.open('/bin/true', os.O_RDONLY), ['true'], {})"
    (call,), _ = trace(backend, folder, "--duration", 0, "-e", "execveat", "--", "/usr/bin/python3", "-c", script)
    assert call["args"].split(", ")[1::3] == ['""', "AT_EMPTY_PATH"]


@pytest.mark.backends("bpf")
def test_an_exec_by_a_second_thread_is_traced(backend, folder):
    (call,), _ = trace(backend, folder, "--duration", 0, "-e", "execve", "--", workload("handovers.c"), "exec")
    assert call["args"].startswith('"/bin/true", 0x') and call["result"] == 0
    assert call["tid"] != call["pid"] and "replace_program" in call["stack"]


@on_each_kind
def test_a_slow_close_does_not_name_the_next_owner_of_its_number(backend, folder):
    calls, _ = trace(backend, folder, "--duration", 500, "-e", "close", "--", workload("handovers.c"), "close")
    assert [call["args"].isdigit() for call in calls] == [True]


@pytest.mark.backends("bpf", "perf")
def test_a_call_that_ends_with_the_trace_is_reported_once(backend, folder):
    with started(workload("crowd.c"), 200, 20000) as target:
        assert target.stdout.readline() == "ready\n"
        calls, _ = trace(backend, folder, "--duration", 1, "-p", target.pid, "--for", "300ms")
    assert any(call["unfinished"] for call in calls)
    assert len({(call["tid"], call["time_ns"]) for call in calls}) == len(calls)
