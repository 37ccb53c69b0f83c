"""What a production machine brings: thousands of busy threads, and recordings that go on and on."""
import os
import re
import signal
import time
from pathlib import Path

import pytest

from harness import (NO_FRAME_POINTERS, Recording, assert_time_adds_up, dwell, started, wait_until_recording,
                     weight_in, workload)
from steal import stolen_us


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


@pytest.mark.backends("bpf")
def test_waits_that_were_thinned_are_not_charged_to_the_next_short_one(backend, folder):
    path = folder / "data"
    with started(workload("crowd.c", (*NO_FRAME_POINTERS, "-DBLINKS")), 600, 45000) as target:
        assert target.stdout.readline() == "ready\n"
        with started(*backend.command("record", "-q", "--buffer", 1024, "-o", path, "-p", target.pid)) as recorder:
            wait_until_recording(path, threads=601)
            for pause in (signal.SIGSTOP, signal.SIGCONT) * 3:
                recorder.send_signal(pause)
                time.sleep(0.4)
            recorder.terminate()
            assert recorder.wait(60) == 0
        target.terminate()
        blinked_us = int(target.stdout.read().split()[-1])
    stacks = Recording(path).folded()

    assert weight_in(stacks, "member") > 0.1 * sum(stacks.values())
    assert weight_in(stacks, "blink") < 2 * blinked_us + 0.01 * sum(stacks.values())


def rotated(backend, folder, interval, *command):
    backend.dwell("record", "-o", folder / "part", "--rotate", interval, "--", *command)
    return [Recording(path) for path in sorted(folder.glob("part.*"))]


@pytest.mark.backends("bpf", "perf")
def test_a_rotated_file_holds_its_own_stacks_and_not_all_before_it(backend, folder):
    parts = rotated(backend, folder, "250ms", workload("branching.c"), 3)
    bytes_a_stack = []

    for part in parts[1:-1]:
        if part.report()["threads"][0]["running_ns"] < 50e6:
            continue
        stacks = part.folded("--state", "running")
        paths = [stack for stack in stacks if stack[-1] == "descend"]
        assert weight_in(stacks, "_start", "main", "descend") > 0
        assert all(set(path[path.index("main") + 1:-1]) <= {"left", "right"} for path in paths)
        bytes_a_stack.append(part.path.stat().st_size / len(stacks))
    assert len(bytes_a_stack) >= 4
    assert min(bytes_a_stack[-2:]) < 2 * max(bytes_a_stack[:2])


@pytest.mark.backends("bpf", "perf")
def test_jit_code_that_is_made_after_a_rotation_has_its_name(backend, folder):
    parts = rotated(backend, folder, "100ms", workload("jit.c"), "map")
    merged = parts[0].folded(*(word for part in parts[1:] for word in ("-i", part.path)))
    Path(f"/tmp/perf-{parts[0].report()['threads'][0]['pid']}.map").unlink()

    assert weight_in(merged, "run_second", "second_[j]") > 0
    assert weight_in(merged, "run_second", "first_[j]") == 0


def test_each_rotated_file_holds_the_time_of_its_own_interval(backend, folder):
    parts = rotated(backend, folder, "500ms", "sh", "-c", "sleep 0.45; sleep 0.7; sleep 0.7")
    reports = [part.report() for part in parts]
    merged = parts[0].report(*(word for part in parts[1:] for word in ("-i", part.path)))

    assert len(parts) >= 3 and len(merged["threads"]) <= 4
    for report in reports:
        assert_time_adds_up(report)
        for thread in report["threads"]:
            assert thread["wall_ns"] <= report["wall_ns"] + 50e6 + stolen_us() * 1000, thread


def test_the_suggested_pattern_names_only_the_rotated_files(folder):
    for name in ("dwell.data.old", "dwell.data.html"):
        (folder / name).touch()
    summary = dwell("record", "--rotate", "200ms", "--", "sleep", "0.5", cwd=folder).stderr
    matched = set(folder.glob(re.search(r"next: dwell report (\S+)", summary)[1]))
    assert {path.name for path in set(folder.iterdir()) - matched} == {"dwell.data.old", "dwell.data.html"}


@pytest.mark.backends("bpf")
def test_the_summary_of_a_rotated_run_tells_of_losses_in_earlier_files(backend, folder):
    script = "kill -STOP $PPID; sh -c 'for i in $(seq 300); do /bin/true; done'; kill -CONT $PPID; sleep 1"
    done = backend.dwell("record", "--buffer", 16, "-o", folder / "part", "--rotate", "300ms", "--", "sh", "-c", script)
    assert re.search(r"earlier files lost .* and [\d,]+ records", done.stderr)
