"""Blame and the critical path on real processes."""
import collections
import shutil

import pytest

from harness import dwell, weight_in, workload
from steal import stolen_us

pytestmark = pytest.mark.backends("bpf", "perf")


def with_wakers(recording):
    report = recording.report()
    if report["backend"] == "perf" and not report["has_wakers"]:
        pytest.skip("this machine refuses tracepoints")
    return recording


@pytest.mark.arm64
def test_lock_waiting_is_charged_to_the_long_holder(folder, backend):
    recording = with_wakers(backend.record(folder, "--", workload("lock_hog.c")))
    blocked = recording.folded("--state", "blocked", "--comm", "reader")
    blamed = recording.folded("--view", "blame", "--comm", "reader")
    assert sum(blamed.values()) == pytest.approx(sum(blocked.values()), rel=0.001)

    # On a busy machine a brief holder that waits for a CPU truly keeps the others waiting, and perf has
    # no stack for some preemptions of the long one.
    queued = recording.folded("--view", "blame", "--comm", "reader", "--state", "runnable")
    noise = sum(queued.values()) - weight_in(queued, "rebuild_table")
    noise += 3 * stolen_us()  # So does one whose CPU is stolen.
    assert weight_in(blamed, "rebuild_table") >= 0.95 * (weight_in(blocked, "look_up") - noise)

    report = recording.report()
    assert report["locks"][0]["name"] == "table_lock"
    paths = [culprit["path"] for culprit in report["causes"][0]["culprits"]]
    assert "rebuild_table" in next(path for path in paths if "[unsampled wait]" not in path)


@pytest.mark.parametrize("threads", [4, 32], ids=["short waits", "long waits"])
def test_holds_shorter_than_a_sampling_period_are_charged_to_the_holder(folder, backend, threads):
    recording = with_wakers(backend.record(folder, "--", workload("short_holds.c"), threads))
    waited = weight_in(recording.folded("--state", "blocked", "--comm", "worker"), "pthread_mutex_lock")
    blamed = recording.folded("--view", "blame", "--comm", "worker")
    # Time in which the holder queued for a CPU depends on the machine's load, and so does where it falls.
    queued = recording.folded("--view", "blame", "--comm", "worker", "--state", "runnable")
    noise = sum(queued.values()) - weight_in(queued, "sleep_under_lock") + threads * stolen_us()
    assert weight_in(blamed, "sleep_under_lock") >= (int(recording.stdout) - 25) / 100 * (waited - noise)


def assert_critical_path(recording, gating, others):
    """The steps print their own times."""
    steps = map(str.split, recording.stdout.splitlines())
    lengths = {name: int(end) - int(start) for name, start, end in steps}
    by_name = collections.Counter()
    for stack, weight in with_wakers(recording).folded("--view", "critical-path").items():
        by_name[stack[0]] += weight
    wall_us = recording.report()["threads"][0]["wall_ns"] / 1000
    assert sum(by_name.values()) == pytest.approx(wall_us, rel=0.001)
    for name in gating:
        assert by_name[name] >= lengths[name] - 0.02 * wall_us, name
    for name in others:
        assert by_name[name] <= 0.02 * wall_us, name


@pytest.mark.arm64
def test_critical_path_of_a_script_with_background_jobs(folder, backend):
    step = workload("step.c")
    script = f"{step} first 100; {step} slow 600 & {step} quick 200 & wait; {step} last 100"
    recording = backend.record(folder, "--", "sh", "-c", script)
    assert_critical_path(recording, ["first", "slow", "last"], ["quick"])


@pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
def test_critical_path_of_a_parallel_build(folder, backend, monkeypatch):
    rules = {"link": ("big small tiny", 100), "big": ("generate", 700), "small": ("generate", 150),
             "tiny": ("generate", 100), "generate": ("", 100)}
    (folder / "Makefile").write_text("".join(f"{name}: {needs}\n\t{workload('step.c')} {name} {ms}\n"
                                             for name, (needs, ms) in rules.items()))
    monkeypatch.delenv("MAKEFLAGS", raising=False)
    assert_critical_path(backend.record(folder, "--", "make", "-s", "-j2"), ["generate", "big", "link"],
                         ["small", "tiny"])


@pytest.mark.backends("poll")
def test_a_recording_without_wakers_says_which_back_end_gives_them(folder, backend):
    recording = backend.record(folder, "--", "sleep", "0.05")
    assert "--backend bpf" in dwell("report", recording.path, "--view", "critical-path", status=1).stderr
