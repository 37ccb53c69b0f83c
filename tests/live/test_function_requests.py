"""--requests=FUNCTION times each outermost call, in C, C++, Rust and Go, and leaves nothing behind."""
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import DWELL, WORKLOADS, Recording, started, wait_until, wait_until_recording, workload
from marks import IS_ARM64, only_on_x86
from timed_requests import assert_agrees, first_cause, only_group, recording_of
from toolchains import need

pytestmark = pytest.mark.backends("bpf")


def time_calls(folder, program, function, *arguments):
    """The recording, and the program's own timings."""
    with started(program, *arguments, stdin=subprocess.PIPE) as process:
        assert process.stdout.readline() == "ready\n"
        with recording_of(folder, process, f"--requests={function}") as recording:
            own_ns = list(map(int, process.communicate("\n")[0].split()))
        assert process.returncode == 0
    assert only_group(recording)["name"] == function
    return recording, own_ns


def assert_counts_and_median_agree(recording, own_ns):
    """The program's clock also runs while it is preempted in a probe, which can move its few slowest calls."""
    group = only_group(recording)
    assert group["count"] == len(own_ns) and group["max_ns"] <= max(own_ns)
    assert 0.9 * sorted(own_ns)[len(own_ns) * 45 // 100] - 100_000 < group["p50_ns"] < 1.04 * sorted(own_ns)[
        len(own_ns) // 2]


@pytest.mark.core
def test_c(backend, folder):
    recording = backend.record(folder, "--requests=handle", "--", workload("requests/rapid.c"), "function", 1000)
    assert only_group(recording)["count"] == 1000 and "not counted" not in recording.stderr


@pytest.mark.parametrize("function", ["recurse", "forward"])
def test_recursion_and_a_tail_call_in_cpp(backend, folder, function):
    program = workload("requests/calls.cpp", compiler="g++")
    assert_counts_and_median_agree(*time_calls(folder, program, f"shop::{function}", function, 100))


@pytest.mark.skipif(not IS_ARM64, reason="only arm64 signs return addresses")
@pytest.mark.parametrize("level", ["armv8-a", "armv8.3-a"], ids=["autiasp", "retaa"])
def test_recursion_with_signed_return_addresses(backend, folder, level):
    program = workload("requests/calls.cpp", ("-O2", "-mbranch-protection=standard", f"-march={level}"), "g++")
    recording, own_ns = time_calls(folder, program, "shop::recurse", "recurse", 100)
    assert only_group(recording)["count"] == len(own_ns) and "without returning" not in recording.read("latency")


def test_exceptions(backend, folder):
    program = workload("requests/calls.cpp", compiler="g++")
    recording, own_ns = time_calls(folder, program, "shop::checkout", "checkout", 100)
    assert_agrees(only_group(recording), own_ns)
    assert first_cause(recording)["text"].startswith("sleeping in shop::audit")
    assert "without returning" not in recording.read("latency")


@pytest.mark.parametrize("build, function", [(("go", "build", "-ldflags=-s -w"), "main.recurse"),
                                             (("rustc", "-O"), "calls::recurse")], ids=["go", "rust"])
def test_other_languages(backend, folder, build, function):
    need(build[0])
    source = WORKLOADS / "requests" / {"go": "calls.go", "rustc": "calls.rs"}[build[0]]
    subprocess.run([*build, "-o", folder / "calls", source], check=True, env={"HOME": str(folder), **os.environ})
    recording, own_ns = time_calls(folder, folder / "calls", function, "recurse", 100)
    assert_counts_and_median_agree(recording, own_ns)
    assert "without returning" not in recording.read("latency")


@only_on_x86("arm64 emulates a probed return, so its probes never move")
def test_a_frequent_function_is_timed_from_its_callers(backend, folder):
    program = workload("requests/calls.cpp", compiler="g++")
    recording, (frequent_calls,) = time_calls(folder, program, "shop::pay", "rush", 0)
    group = only_group(recording)
    assert group["count"] == frequent_calls + 1 and group["max_ns"] >= 500_000_000


def code_of(pid):
    """The bytes of the program's own code, as the process has them now."""
    line = next(line for line in Path(f"/proc/{pid}/maps").read_text().splitlines() if " r-xp " in line)
    start, end = (int(address, 16) for address in line.split()[0].split("-"))
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), end - start, start)


def probed_bytes(pid):
    """The first byte of each instruction in the program's file that the process has a breakpoint in place of."""
    line = next(line for line in Path(f"/proc/{pid}/maps").read_text().splitlines() if " r-xp " in line)
    original = Path(f"/proc/{pid}/exe").read_bytes()[int(line.split()[2], 16):]
    code, step = code_of(pid), 4 if IS_ARM64 else 1
    return [original[at] for at in range(0, min(len(original), len(code)), step)
            if original[at:at + step] != code[at:at + step]]


def test_a_killed_recorder_leaves_no_probe(backend, folder):
    # A build of its own, as a probe is in every process that runs the file.
    program = workload("requests/calls.cpp", ("-O2", "-DPROBED_ALONE"), "g++")
    with started(program, "checkout", 300, stdin=subprocess.PIPE) as process:
        assert process.stdout.readline() == "ready\n"
        original = code_of(process.pid)
        with started(DWELL, "record", "--requests=shop::checkout", "-p", process.pid, cwd=folder) as recorder:
            wait_until_recording(folder / "dwell.data")
            assert code_of(process.pid) != original
            print(file=process.stdin, flush=True)
            process.stdout.readline()
            process.send_signal(signal.SIGSTOP)  # So that it is still there to be read.
            recorder.kill()
        wait_until(lambda: code_of(process.pid) == original, "the original code")
        process.send_signal(signal.SIGCONT)
        assert len(process.stdout.read().split()) == 899 and process.wait() == 0


def test_a_file_that_is_overwritten_loses_its_probes_first(backend, folder):
    """The two builds have other instructions at the same offsets."""
    old, new = (workload("requests/probed.c", (level,)) for level in ("-O0", "-O2"))
    shutil.copy(old, folder / "program")
    with started(DWELL, "record", "-q", "--requests=handle", "--", "sh", "-c",
                 f"./program; cp {new} program; ./program", cwd=folder, stdin=subprocess.PIPE) as shell:
        for _ in old, new:
            pid = int(shell.stdout.readline())
            wait_until(lambda: len(probed_bytes(pid)) == 2, "probes on the entry and the return")
            print(file=shell.stdin, flush=True)
            assert shell.stdout.readline() == "0 wrong\n"
        assert shell.wait(60) == 0
    recording = Recording(folder / "dwell.data")
    assert only_group(recording)["count"] == 200
    assert all(note in recording.read("latency") for note in ("opened for writing", "loaded during the recording"))


@pytest.mark.arm64
@pytest.mark.skipif(not IS_ARM64, reason="the function is written for arm64")
def test_no_probe_is_on_a_table_inside_the_function(backend, folder):
    with started(workload("requests/probed.c", ("-O2", "-DTABLE")), stdin=subprocess.PIPE) as process:
        process.stdout.readline()
        with recording_of(folder, process, "--requests=bits_of") as recording:
            assert len(probed_bytes(process.pid)) == 2
            assert process.communicate("\n")[0] == "0 wrong\n"
    assert only_group(recording)["count"] == 100


def test_no_probe_is_on_an_avx_instruction(backend, folder):
    if " avx " not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this CPU has no AVX")
    with started(workload("requests/probed.c", ("-O2", "-DAVX")), stdin=subprocess.PIPE) as process:
        process.stdout.readline()
        with recording_of(folder, process, "--requests=bits_of") as recording:
            assert probed_bytes(process.pid) == [0x48, 0xc3]  # The move that follows it, and the return.
            assert process.communicate("\n")[0] == "0 wrong\n"
    assert only_group(recording)["count"] == 100


def test_a_call_ends_with_its_thread(backend, folder):
    program = workload("requests/probed.c")
    with started("sleep", 60) as other, started(program, stdin=subprocess.PIPE) as process:
        process.stdout.readline()
        with recording_of(folder, process, "--requests=leave", "-p", other.pid) as recording:
            began = time.monotonic()
            process.communicate("\n")
            lifetime_ns = (time.monotonic() - began) * 1e9
            time.sleep(lifetime_ns / 1e9)
    assert only_group(recording)["unfinished"] == 1
    (line,) = (line for line in recording.read("script").splitlines() if " request: " in line)
    assert int(line.split(" request: ")[0].split()[-1]) < lifetime_ns


def test_it_says_why_there_were_no_requests(backend, folder):
    program = workload("requests/rapid.c")
    assert "No call of handle was seen" in backend.record(folder, "--requests=handle", "--", program).stderr
    assert "No request was answered" in backend.record(folder, "--requests", "true").read("latency")


def test_a_function_that_is_not_there(backend, folder):
    with started("sleep", 60) as process:
        refused = backend.dwell("record", "--requests=no_such", "-p", process.pid, cwd=folder, status=1)
    assert "has no function no_such" in refused.stderr
    assert "No recorded program had a function no_such" in backend.record(folder, "--requests=no_such", "true").stderr
