"""What is particular to the perf back end. The suite for all back ends has the rest."""
import json
import os
import resource
import shutil
import signal
import subprocess

import pytest

from harness import (FRAME_POINTERS, Recording, assert_time_adds_up, started, wait_until_recording, weight_in,
                     whole_share, workload)
from steal import stolen_us

pytestmark = pytest.mark.backends("perf", "perf-user")
root_only = pytest.mark.backends("perf")
user_only = pytest.mark.backends("perf-user")


def limited(which, most):
    return {"preexec_fn": lambda: resource.setrlimit(which, (most, most))}


def test_every_sleep_amid_ping_pong_gets_its_stack(backend, folder):
    recording = backend.record(folder, "--", workload("pingpong.c"), 40000, 20, 20000)
    slept_us = json.loads(recording.stdout)["rare_sleep"]
    found_us = weight_in(recording.folded("--state", "blocked"), "_start", "main", "rare_sleep")
    # Nineteen of them would not reach this, unless the machine stretched them.
    assert (20 - stolen_us() // 10000) * 19800 <= found_us <= slept_us
    assert_time_adds_up(recording.report())


@root_only
def test_stacks_follow_time_and_not_switches(backend, folder):
    rounds = 100000
    recording = backend.record(folder, "--", workload("pingpong.c"), rounds)
    report = recording.report()
    waits = recording.folded("--state", "blocked,runnable")
    assert report["stacks"]["user_captures"] < 6 * report["wall_ns"] / 1e6
    assert weight_in(waits, "ping") + weight_in(waits, "pong") > 3 * weight_in(waits, "[short waits]")


def test_samples_get_no_time_across_lost_switches(backend, folder):
    """At 20 Hz the samples fit their ring while dwell is stopped, and the switches do not."""
    path = folder / "dwell.data"
    script = ("sh", "-c", 'read go; exec "$0"', workload("time_split.c", FRAME_POINTERS))
    command = backend.command("record", "-q", "--buffer", 16, "-F", 20, "--call-graph", "fp", "-o", path,
                              "--", *script)
    with started(*command, stdin=subprocess.PIPE, **backend.user) as recorder:
        wait_until_recording(path)
        recorder.send_signal(signal.SIGSTOP)
        print(file=recorder.stdin, flush=True)
        true_us = json.loads(recorder.stdout.readline())
        recorder.send_signal(signal.SIGCONT)
        assert recorder.wait(60) == 0
    report = Recording(path).report()
    assert_time_adds_up(report, lost_allowed=True)
    assert report["threads"][0]["lost_ns"] / 1000 >= true_us["alternate_spin"] + true_us["alternate_sleep"]
    assert weight_in(Recording(path).folded(), "alternate_spin") == 0


def test_threads_that_start_during_attach_count_once(backend, folder):
    pages = 4
    with started(workload("late_threads.c", FRAME_POINTERS), pages, **backend.user) as target:
        assert target.stdout.readline() == "ready\n"
        recording = backend.record(folder, "-p", target.pid, "-e", "page-faults", "-c", 1, "--call-graph",
                                   "fp", "--", "sh", "-c", f"kill -USR1 {target.pid}; exec sleep 60")
        count = int(target.stdout.readline())
    threads = recording.report()["threads"]
    assert count + 1 <= len(threads) == len({thread["tid"] for thread in threads})
    assert_time_adds_up(recording.report())
    assert weight_in(recording.folded("--event", "page-faults"), "touch_pages") == count * pages


@root_only
def test_the_kernel_defers_frame_pointer_stacks(backend, folder):
    recording = backend.record(folder, "--call-graph", "fp,defer", "-e", "page-faults", "-c", 50, "--",
                               workload("chained_reads.c", FRAME_POINTERS))
    faults = recording.folded("--event", "page-faults")
    assert weight_in(faults, "main", "read_little", "read_zeros") == pytest.approx(10 * 2560, rel=0.03)
    assert weight_in(faults, "main", "read_much", "read_zeros") == pytest.approx(10 * 7680, rel=0.03)
    if "not deferred" in recording.stderr:
        pytest.skip("the stacks are right, but this kernel cannot defer them")
    report = recording.report()
    assert report["stacks"]["user_captures"] < sum(event["samples"] for event in report["events"]) / 5


def test_copies_are_not_deferred_and_the_summary_says_so(backend, folder):
    recording = backend.record(folder, "--call-graph", "dwarf,defer", "--", "sleep", 0.5)
    assert "not deferred" in recording.stderr and "fp,defer" in recording.stderr
    assert whole_share(recording.folded("--state", "blocked")) > 0.9


@root_only
def test_a_tracepoint_is_counted_by_its_name(backend, folder):
    recording = backend.record(folder, "-e", "sched:sched_process_fork", "--", "sh", "-c", "(:); (:); (:); :")
    assert sum(recording.folded("--event", "sched:sched_process_fork").values()) == 3


@pytest.mark.parametrize("event, advice", [("cycels", "perf's names"), ("page-faults:z", "modifier"),
                                           ("sched:no_such_event", "tracepoint")])
def test_a_bad_event_is_named(backend, folder, event, advice):
    message = backend.record(folder, "-e", event, "--", "true", status=1).stderr
    assert event in message and advice in message


@user_only
def test_little_locked_memory_is_enough(backend, folder):
    recording = backend.record(folder, "--", "sleep", 0.5, **limited(resource.RLIMIT_MEMLOCK, 0))
    assert whole_share(recording.folded("--state", "blocked")) > 0.9


@user_only
def test_too_few_descriptors_are_refused_with_the_limit(backend, folder):
    with started(workload("late_threads.c"), **backend.user) as target:
        assert target.stdout.readline() == "ready\n"
        few_files = limited(resource.RLIMIT_NOFILE, 150)
        message = backend.record(folder, "-p", target.pid, status=1, **few_files).stderr
    assert "the limit is 150" in message and "ulimit" in message


@user_only
def test_a_program_that_the_kernel_hides_is_explained(backend, folder):
    program = shutil.copy(shutil.which("true"), folder)
    os.chmod(program, 0o111)
    assert "unreadable program" in backend.record(folder, "--", program).stderr
    assert "unreadable program" not in backend.record(folder, "--", "true").stderr
