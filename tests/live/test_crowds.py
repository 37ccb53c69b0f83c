"""Thousands of threads that wake all the time."""
import os
import signal
import time

import pytest

from harness import Recording, assert_time_adds_up, started, wait_until_recording, weight_in, workload


@pytest.mark.backends("bpf")
def test_a_crowd_is_sampled_and_not_lost_even_while_the_reader_stalls(backend, folder):
    path = folder / "data"
    with started(workload("crowd.c"), 4000, 100000) as target:
        assert target.stdout.readline() == "ready\n"
        with started(*backend.command("record", "-q", "-o", path, "-p", target.pid)) as recorder:
            wait_until_recording(path, threads=4001)
            recorder.send_signal(signal.SIGSTOP)
            time.sleep(1)
            recorder.send_signal(signal.SIGCONT)
            time.sleep(2)
            recorder.terminate()
            assert recorder.wait(60) == 0
    report, stacks = Recording(path).report(), Recording(path).folded()

    assert_time_adds_up(report)
    assert report["lost_records"] == 0
    assert any("sampled" in note for note in report["notes"])
    assert sum(thread["running_ns"] for thread in report["threads"]) <= os.cpu_count() * report["wall_ns"]
    assert weight_in(stacks, "start_thread", "member") > 0.25 * sum(stacks.values())
