"""What a production machine brings: thousands of busy threads, and thousands of programs."""
import os
import re
import signal
import time

import pytest

from harness import (NO_FRAME_POINTERS, Recording, assert_time_adds_up, started, wait_until_recording, weight_in,
                     workload)
from steal import stolen_us


def record_with_stalls(backend, path, target, threads, stalls, *options):
    """Stops the recorder and lets it run for each pair of seconds. Returns how long it was stopped in all."""
    stalled_s = 0
    with started(*backend.command("record", "-q", *options, "-o", path, "-p", target.pid)) as recorder:
        wait_until_recording(path, threads=threads)
        for stop_s, run_s in stalls:
            began = time.monotonic()
            recorder.send_signal(signal.SIGSTOP)
            time.sleep(stop_s)
            recorder.send_signal(signal.SIGCONT)
            stalled_s += time.monotonic() - began
            time.sleep(run_s)
        recorder.terminate()
        assert recorder.wait(60) == 0
    return stalled_s


def assert_only_stalls_lack_stacks(stacks, threads, stalled_s):
    """While the recorder is stopped its buffer takes no stacks. Most of the rest of the time must have them.

    Under a raised threshold each thread ends with a sum of waits that has no stack: up to 14% on a busy machine.
    """
    life_s = sum(stacks.values()) / 1e6 / threads
    attributed_s = weight_in(stacks, "start_thread", "member") / 1e6 / threads
    least_s = 0.7 * (life_s - stalled_s)
    assert attributed_s > least_s or attributed_s > least_s - stolen_us() / 1e6


@pytest.mark.backends("bpf")
@pytest.mark.parametrize("stop_s", [0, 1])
def test_a_crowd_is_sampled_and_not_lost_even_while_the_reader_stalls(backend, folder, stop_s):
    path = folder / "data"
    with started(workload("crowd.c"), 4000, 100000) as target:
        assert target.stdout.readline() == "ready\n"
        stalled_s = record_with_stalls(backend, path, target, 4001, [(stop_s, 4)])
    report, stacks = Recording(path).report(), Recording(path).folded()

    assert_time_adds_up(report)
    assert report["lost_records"] == 0
    assert not stop_s or any("sampled" in note for note in report["notes"])
    assert sum(thread["running_ns"] for thread in report["threads"]) <= os.cpu_count() * report["wall_ns"]
    assert_only_stalls_lack_stacks(stacks, 4000, stalled_s)


@pytest.mark.backends("bpf")
def test_waits_that_were_thinned_are_not_charged_to_the_next_short_one(backend, folder):
    path = folder / "data"
    with started(workload("crowd.c", (*NO_FRAME_POINTERS, "-DBLINKS")), 600, 45000) as target:
        assert target.stdout.readline() == "ready\n"
        stalled_s = record_with_stalls(backend, path, target, 601, [(0.4, 0.8)] * 3, "--buffer", 1024)
        target.terminate()
        blinked_us = int(target.stdout.read().split()[-1])
    stacks = Recording(path).folded()

    assert_only_stalls_lack_stacks(stacks, 600, stalled_s)
    assert weight_in(stacks, "blink") < 2 * blinked_us + 0.01 * sum(stacks.values())


def many_binaries():
    return workload("many_binaries.c", (*NO_FRAME_POINTERS, "-Wl,--build-id=0x" + "ab" * 20))


@pytest.mark.backends("bpf")
@pytest.mark.parametrize("rotation", [(), ("--rotate", "500ms")], ids=["one-file", "rotated"])
def test_binaries_that_ran_long_ago_keep_their_names_and_are_released(backend, folder, rotation):
    count = 2500
    done = backend.dwell("record", "-o", folder / "data", *rotation, "--", many_binaries(), count, folder)
    first, *others = folder.glob("data*")
    stacks = Recording(first).folded(*others)
    mappings = [int(line.split()[0]) for line in done.stdout.splitlines()]

    assert {(stack[0], frame) for stack in stacks for frame in stack if re.fullmatch(r"wait_\d+", frame)} == \
        {(f"program-{number}", f"wait_{number:06}") for number in range(1, count + 1)}
    # Each binary that is held is one mapping. About 512 wait for names, and as many again to be swept.
    assert mappings[-1] - mappings[0] < 1200, mappings


@pytest.mark.backends("bpf")
def test_trace_releases_binaries_too(backend, folder):
    done = backend.dwell("trace", "-e", "clock_nanosleep", "--", many_binaries(), 2000, folder)
    mappings = [int(line.split()[0]) for line in done.stdout.splitlines()]

    assert len(set(re.findall(r"wait_\d+", done.stderr))) == 2000
    assert mappings[-1] - mappings[0] < 1200, mappings
