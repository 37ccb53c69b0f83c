"""Time is divided as the workloads measured it themselves, on every back end."""
import json
import os
import signal
import subprocess
import time

import pytest

from backends import BACKENDS, IS_EMULATED, VARIANTS
from harness import (Recording, assert_time_adds_up, started, wait_until_recording, weight_in, whole_share,
                     workload)
from steal import stolen_us

pytestmark = pytest.mark.backends(*BACKENDS, *VARIANTS)


@pytest.mark.core
@pytest.mark.native_speed
def test_each_function_gets_the_time_that_it_measured(backend, folder):
    recording = backend.record(folder, "--", workload("time_split.c"))
    true_us, stacks, report = json.loads(recording.stdout), recording.folded(), recording.report()
    # An emulated timer fires milliseconds late, so there this shows only that each hook does its job.
    allowed_us = (0.1 if IS_EMULATED else backend.tolerance) * sum(true_us.values()) + stolen_us()
    if backend.unprivileged:
        # Without rights a preempted thread has no stack, which matters only on a busy machine.
        allowed_us += weight_in(recording.folded("--state", "runnable"), "[unsampled wait]")

    assert report["backend"] == backend.name
    assert_time_adds_up(report)
    spinning = ("spin", "alternate_spin")
    for function, expected_us in true_us.items():
        if backend.sees_running_stacks or function not in spinning:
            assert weight_in(stacks, "_start", "main", function) == pytest.approx(expected_us, abs=allowed_us), function
    if not backend.sees_running_stacks:
        awake_us = weight_in(stacks, "[running]")
        assert awake_us == pytest.approx(sum(true_us[function] for function in spinning), abs=allowed_us)


def test_runnable_time_agrees_with_schedstat(backend, folder):
    recording = backend.record(folder, "--", workload("spinners.c"))
    threads = {thread["tid"]: thread for thread in recording.report()["threads"]}
    lines = recording.stdout.splitlines()

    assert len(lines) == 3
    for tid, runnable_ns in (map(int, line.split()) for line in lines):
        if not runnable_ns:
            pytest.skip("this kernel keeps no schedstat")
        allowed_ns = max(backend.tolerance, 0.02) * runnable_ns + stolen_us() * 1000
        assert threads[tid]["runnable_ns"] == pytest.approx(runnable_ns, abs=allowed_ns)


@pytest.mark.parametrize("leader", ["stays", "exits"])
@pytest.mark.core
@pytest.mark.native_speed
def test_threads_total_the_whole_window_whenever_they_block(backend, folder, leader):
    """Field cases: blocked before attach, waking and blocking midway; no EINTR; the leader exits first."""
    arguments = ["exit"] if leader == "exits" else []
    path = folder / "dwell.data"
    with started(workload("midway.c"), *arguments, stdin=subprocess.PIPE, **backend.user) as target:
        assert target.stdout.readline() == "ready\n"
        with started(*backend.command("record", "-q", "-o", path, "-p", target.pid), **backend.user) as recorder:
            wait_until_recording(path, threads=3)
            time.sleep(0.2)
            print(file=target.stdin, flush=True)
            time.sleep(0.4)
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait(60) == 0
        target.kill()
        assert "EINTR" not in target.stdout.read()

    report, stacks = Recording(path).report(), Recording(path).folded()
    threads = {thread["name"]: thread for thread in report["threads"]}
    assert_time_adds_up(report)
    for name in ("always", "wakes", "blocks"):
        assert threads[name]["wall_ns"] == pytest.approx(report["wall_ns"], rel=0.02), name
    assert threads["always"]["blocked_ns"] == threads["always"]["wall_ns"]
    for name, function in [("always", "always_blocked"), ("wakes", "before_waking"), ("blocks", "after_blocking")]:
        # The stops of --allow-stops are blocked time too, under the code that was running.
        stopped_us = weight_in({s: w for s, w in stacks.items() if s[0] == name}, "ptrace_stop_[k]")
        assert threads[name]["blocked_ns"] > 150e6
        assert weight_in(stacks, function) >= 0.95 * (threads[name]["blocked_ns"] / 1000 - stopped_us), name
    assert whole_share(Recording(path).folded("--state", "blocked")) > 0.98


@pytest.mark.arm64
def test_one_long_sleep_shows_among_many_short_waits(backend, folder):
    recording = backend.record(folder, "--", workload("pingpong.c"), 100000, 1, 2000000)

    assert_time_adds_up(recording.report())
    slept_us = json.loads(recording.stdout)["rare_sleep"]
    assert weight_in(recording.folded(), "_start", "main", "rare_sleep") == pytest.approx(
        slept_us, abs=backend.tolerance * slept_us + stolen_us())


@pytest.mark.backends("bpf", "bpf-no-wakers")
def test_a_threshold_of_zero_gives_every_wait_its_own_stack(backend, folder):
    recording = backend.record(folder, "--wait-threshold", "0", "--", workload("time_split.c"))

    assert weight_in(recording.folded(), "[short waits]") == 0
    assert recording.read("script", "--state", "blocked").count(" short_sleeps") >= 990


@pytest.mark.backends("bpf", "bpf-no-wakers")
def test_a_brief_process_gets_stacks_for_waits_that_never_add_up_to_the_threshold(backend, folder):
    recording = backend.record(folder, "--wait-threshold", "20ms", "--", workload("brief_children.c"))
    true_us = sum(map(int, recording.stdout.split()))

    assert_time_adds_up(recording.report())
    assert weight_in(recording.folded(), "_start", "main", "nap") == pytest.approx(
        true_us, abs=0.1 * true_us + stolen_us())


@pytest.mark.arm64
@pytest.mark.backends("bpf", "bpf-no-wakers", "perf", "perf-user")
def test_time_that_a_small_buffer_drops_is_declared_lost(backend, folder):
    path = folder / "dwell.data"
    # bpf takes fewer stacks as its ring fills, and a larger one would outlast the stall.
    kilobytes = 16 if backend.name == "bpf" else 128
    command = backend.command("record", "--buffer", kilobytes, "-o", path, "--", workload("time_split.c"))
    with started(*command, stderr=subprocess.PIPE, **backend.user) as recorder:
        wait_until_recording(path)
        recorder.send_signal(signal.SIGSTOP)
        time.sleep(1.2)
        recorder.send_signal(signal.SIGCONT)
        output, summary = recorder.communicate(timeout=60)

    report, stacks, true_us = Recording(path).report(), Recording(path).folded(), json.loads(output)
    (thread,) = report["threads"]
    assert_time_adds_up(report, lost_allowed=True)
    assert thread["wall_ns"] >= sum(true_us.values()) * 1000
    assert sum(stacks.values()) == pytest.approx(thread["wall_ns"] / 1000, rel=0.001)
    assert thread["lost_ns"] > 0 and "lost" in summary and "nothing was lost" not in summary
    for function, expected_us in true_us.items():
        assert weight_in(stacks, function) <= expected_us + 0.05 * sum(true_us.values()) + stolen_us(), function


@pytest.mark.backends("bpf", "bpf-no-wakers")
def test_a_thread_that_is_starved_to_the_end_has_a_stack(backend, folder):
    spin = ("taskset", "-c", min(os.sched_getaffinity(0)), "sh", "-c", "echo ready; while :; do :; done")
    with started(*spin) as hog, started(*spin) as starved:
        assert hog.stdout.readline() and starved.stdout.readline()
        os.sched_setscheduler(starved.pid, os.SCHED_IDLE, os.sched_param(0))
        recording = backend.record(folder, "-p", starved.pid, "--for", "300ms")
        os.sched_setscheduler(starved.pid, os.SCHED_OTHER, os.sched_param(0))
    assert_time_adds_up(recording.report())
    assert whole_share(recording.folded("--state", "runnable")) > 0.8


@pytest.mark.backends("bpf", "bpf-no-wakers")
def test_a_coroutine_is_sampled_at_the_full_rate(backend, folder):
    recording = backend.record(folder, "--", workload("coroutine.c"))
    assert recording.report()["events"][0]["samples"] > 100
    assert weight_in(recording.folded("--state", "running"), "__start_context", "spin") > 200_000
