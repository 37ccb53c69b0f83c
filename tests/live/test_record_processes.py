"""Threads, processes and libraries that come, go and change, on every back end."""
import contextlib
import os
import resource
import shutil
import signal
import subprocess

import pytest

from backends import IS_EMULATED
from harness import (NO_FRAME_POINTERS, WORKLOADS, Recording, assert_time_adds_up, started, wait_until_recording,
                     weight_in, whole_share, workload)
from steal import stolen_us

LIBRARY = (*NO_FRAME_POINTERS, "-shared", "-fPIC")
THREAD_START = () if IS_EMULATED else ("start_thread",)  # A guest has no debug data for its C library.


@pytest.mark.arm64("bpf")
@pytest.mark.backends("bpf", "perf", "perf-user")
def test_brief_programs_and_their_libraries_get_whole_rightly_named_stacks(backend, folder):
    first, second = (workload("brief.c", (*LIBRARY, f"-DPLUGIN=in_{name}")) for name in ("first", "second"))
    script = f"for i in $(seq 200); do {workload('brief.c')} {first} {second}; done"
    recording = backend.record(folder, "--", "sh", "-c", script)
    report, stacks = recording.report(), recording.folded("--comm", "brief")

    assert_time_adds_up(report)
    assert sum(thread["name"] == "brief" for thread in report["threads"]) == 200
    for name, other in [("first", "second"), ("second", "first")]:
        in_library_us = weight_in(stacks, f"in_{name}")
        assert in_library_us > 0.8 * 200 * 5000 * whole_share(stacks)
        assert weight_in(stacks, "_start", "main", f"call_{name}", f"in_{name}") >= 0.99 * in_library_us
        assert weight_in(stacks, f"call_{other}", f"in_{name}") == 0
    assert weight_in(stacks, "[truncated]") < 0.01 * sum(stacks.values()) + stolen_us()


@pytest.mark.core
@pytest.mark.native_speed
def test_names_and_mappings_are_those_of_each_moment(backend, folder):
    copy = shutil.copy(workload("identities.c", ("-O1", "-no-pie")), folder / "second")
    recording = backend.record(folder, "--", workload("identities.c"), copy)
    stacks = recording.folded()

    assert_time_adds_up(recording.report())
    for name, function in [("identities", "as_first"), ("renamed", "as_renamed"), ("child", "as_child"),
                           ("second", "after_exec")]:
        rightly_named = {stack: weight for stack, weight in stacks.items() if stack[0] == name}
        assert weight_in(rightly_named, "_start", "main", function) > 150000, function
        assert weight_in(rightly_named, function) > 0.95 * weight_in(stacks, function), function


def few_open_files():
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))


def record_crowd(backend, folder, *arguments, threads):
    path = folder / "dwell.data"
    with started(workload("crowd.c"), *arguments, **backend.user) as target:
        assert target.stdout.readline() == "ready\n"
        command = backend.command("record", "-q", "-o", path, "-p", target.pid)
        with started(*command, preexec_fn=few_open_files, **backend.user) as recorder:
            assert target.stdout.readline() == "grown\n"
            wait_until_recording(path, threads)
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait(120) == 0
    return Recording(path)


@pytest.mark.arm64
@pytest.mark.backends("bpf", "perf", "perf-user", "poll")
def test_no_thread_is_missed_while_thousands_start(backend, folder):
    recording = record_crowd(backend, folder, 2000, 1000000000, 600, threads=2601)
    report, stacks = recording.report(), recording.folded()

    assert_time_adds_up(report)
    assert len({thread["tid"] for thread in report["threads"]}) == len(report["threads"]) == 2601
    assert weight_in(stacks, *THREAD_START, "member") > 0.98 * sum(stacks.values())
    assert whole_share(stacks) > 0.98


@pytest.mark.arm64
@pytest.mark.backends("bpf", "perf", "poll")
def test_no_library_is_missed_among_more_than_the_limit_on_open_files(backend, folder):
    original = workload("crowd.c", (*LIBRARY, "-DPLUGIN", "-Wl,--build-id=0x" + "ab" * 20)).read_bytes()
    libraries = [folder / f"lib{number}.so" for number in range(1500)]
    for number, library in enumerate(libraries):
        library.write_bytes(original.replace(b"\xab" * 20, number.to_bytes(20, "big")))
    stacks = record_crowd(backend, folder, 0, 0, 0, *libraries, threads=1501).folded()

    assert weight_in(stacks, *THREAD_START, "in_library") > 0.998 * sum(stacks.values())
    assert whole_share(stacks) > 0.998


@pytest.mark.backends("bpf")
def test_a_forked_child_has_its_parents_callers_from_the_start(backend, folder):
    cpu = min(os.sched_getaffinity(0))
    stacks = backend.record(folder, "--wait-threshold", 0, "--", "taskset", "-c", cpu,
                            workload("handovers.c")).folded("--state", "runnable")
    assert weight_in(stacks, "_start", "main", "spawn", "_Fork") > 0.95 * weight_in(stacks, "_Fork")


@pytest.mark.backends("bpf", "perf", "perf-user")
def test_a_zombie_among_the_targets_is_not_waited_for(backend, folder):
    with started("true", **backend.user) as zombie, started("cat", stdin=subprocess.PIPE, **backend.user) as living:
        os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
        command = backend.command("record", "-q", "-o", folder / "data", "-p", living.pid, zombie.pid)
        with started(*command, **backend.user) as recorder:
            wait_until_recording(folder / "data")
            living.stdin.close()
            assert recorder.wait(60) == 0


@pytest.mark.backends("bpf")
def test_a_deep_goroutine_is_sampled_less_often(backend, folder):
    subprocess.run(["go", "build", "-o", folder / "deep", WORKLOADS / "deep.go"], check=True)
    recording = backend.record(folder, "--", folder / "deep")
    running_ms = sum(thread["running_ns"] for thread in recording.report()["threads"]) / 1e6
    assert 0 < recording.report()["events"][0]["samples"] < running_ms / 2
    assert weight_in(recording.folded("--state", "running"), "main.main", "main.descend") > 0


@pytest.mark.backends("bpf")
def test_a_last_thread_that_queues_for_a_cpu_as_it_exits_loses_no_time(backend, folder):
    """Its parent learns of the exit before its last switch. On a busy machine, the recording ends in between."""
    with contextlib.ExitStack() as load:
        for _ in range(min(2 * len(os.sched_getaffinity(0)), 16)):
            load.enter_context(started("sh", "-c", "while :; do :; done"))
        for _ in range(4):
            assert_time_adds_up(backend.record(folder, "--", workload("big_reads.c")).report())
