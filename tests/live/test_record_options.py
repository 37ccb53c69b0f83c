"""Further events, deferred stacks, depth limits and ways of unwinding."""
import subprocess

import pytest

from harness import (FRAME_POINTERS, Recording, assert_time_adds_up, started, wait_until_recording, weight_in,
                     whole_share, workload)
from steal import stolen_us

FAULTS = ("-e", "page-faults", "-c", "50", "--call-graph", "dwarf,defer")


def assert_reads_share_their_stacks(recording):
    report, stacks = recording.report(), recording.folded("--event", "page-faults")
    samples = {event["name"]: event["samples"] for event in report["events"]}
    pages = (48 << 20) // 4096 * 10

    assert_time_adds_up(report)
    assert samples["page-faults"] > 2000
    assert sum(stacks.values()) == 50 * samples["page-faults"]
    assert weight_in(stacks, "_start", "main", "left_caller", "read") == pytest.approx(pages, rel=0.03)
    assert weight_in(stacks, "_start", "main", "right_caller", "read") == pytest.approx(pages / 3, rel=0.05)
    assert whole_share(stacks) > 0.999
    # Twenty reads and twenty munmaps, and a few stacks for each move between CPUs.
    moves = report["wall_ns"] / 25e6
    assert report["stacks"]["user_captures"] <= 40 + 4 * moves + 20


@pytest.mark.backends("bpf")
@pytest.mark.core
def test_samples_in_one_system_call_share_one_user_stack(backend, folder):
    assert_reads_share_their_stacks(backend.record(folder, *FAULTS, "--", workload("big_reads.c")))


@pytest.mark.backends("bpf")
def test_two_recordings_of_one_process_keep_their_cookies_apart(backend, folder):
    paths = [folder / "one", folder / "two"]
    with started(workload("big_reads.c"), "wait", stdin=subprocess.PIPE) as target:
        assert target.stdout.readline() == "ready\n"
        commands = [backend.command("record", "-q", *FAULTS, "-o", path, "-p", target.pid) for path in paths]
        with started(*commands[0]) as one, started(*commands[1]) as two:
            for path in paths:
                wait_until_recording(path, threads=2)
            print(file=target.stdin, flush=True)
            assert (target.wait(60), one.wait(60), two.wait(60)) == (0, 0, 0)
    for path in paths:
        assert_reads_share_their_stacks(Recording(path))


@pytest.mark.backends("bpf", "perf")
def test_software_events_and_tracepoints_share_the_recording(backend, folder):
    recording = backend.record(folder, "-e", "page-faults,syscalls:sys_enter_clock_nanosleep", "-c", "1", "--",
                               workload("pingpong.c"), 26, 25, 10000)
    samples = {event["name"]: event["samples"] for event in recording.report()["events"]}

    assert samples["syscalls:sys_enter_clock_nanosleep"] == 25 and samples["page-faults"] > 10
    assert weight_in(recording.folded("--event", "syscalls:sys_enter_clock_nanosleep"), "main", "rare_sleep") == 25
    assert weight_in(recording.folded(), "main", "rare_sleep") >= 25 * 9900


def test_an_unknown_event_is_named(backend, folder):
    done = backend.dwell("record", "-e", "no-such-event", "--", "true", status=1, cwd=folder)

    assert "no-such-event" in done.stderr or backend.name == "poll" and "-e" in done.stderr
    assert not list(folder.iterdir())


def sides(stack):
    frames = [frame for frame in stack[1:] if not frame.startswith("[") and not frame.endswith("_[i]")]
    return [f for f in frames if not f.endswith("_[k]")], [f for f in frames if f.endswith("_[k]")]


@pytest.mark.parametrize("user_depth, kernel_depth", [(3, 2), (0, 2), (3, 0)])
def test_depth_limits_keep_the_innermost_frames(backend, folder, user_depth, kernel_depth):
    recording = backend.record(folder, "--user-depth", user_depth, "--kernel-depth", kernel_depth, "--",
                               workload("pingpong.c"), 100, 1, 200000)
    stacks = recording.folded()
    sleeping = max(stacks, key=stacks.get)

    assert_time_adds_up(recording.report())
    assert all(len(sides(stack)[0]) <= user_depth and len(sides(stack)[1]) <= kernel_depth for stack in stacks)
    if user_depth:
        blocked = recording.folded("--comm", "pingpong", "--state", "blocked")
        # How many frames lie under clock_nanosleep depends on the version of glibc.
        whole = backend.record(folder, "--", workload("pingpong.c"), 100, 1, 200000).folded("--state", "blocked")
        frames, _ = sides(max((stack for stack in whole if "rare_sleep" in stack), key=whole.get))
        assert "clock_nanosleep" in frames[-user_depth:]
        assert weight_in(blocked, "[truncated]", *frames[-user_depth:]) > 150000
    if kernel_depth and not backend.unprivileged:
        assert len(sides(sleeping)[1]) == kernel_depth


def test_without_either_side_time_is_labelled_as_having_no_stack(backend, folder):
    recording = backend.record(folder, "--user-depth", 0, "--kernel-depth", 0, "--",
                               workload("pingpong.c"), 100, 1, 200000)
    stacks = recording.folded()

    assert_time_adds_up(recording.report())
    assert weight_in(stacks, "[no stack]") > 150000 and not weight_in(stacks, "[truncated]")
    assert "both depths were 0" in recording.read("report")


@pytest.mark.parametrize("mode", ["fp", "dwarf", "fp,defer"])
def test_each_way_of_unwinding_finds_the_callers(backend, folder, mode):
    recording = backend.record(folder, "--call-graph", mode, "--", workload("identities.c", FRAME_POINTERS), "a")
    stacks = recording.folded()

    assert_time_adds_up(recording.report())
    if mode == "dwarf":  # The C library has no frame pointers.
        assert weight_in(stacks, "main", "after_exec", "clock_nanosleep") > 180000 - stolen_us()
    if backend.sees_running_stacks:
        running = recording.folded("--state", "running")
        assert weight_in(running, "main", "after_exec") > max(0, 0.5 * sum(running.values()) - stolen_us())
    assert weight_in(stacks, "clock_nanosleep") > 180000 - stolen_us()
