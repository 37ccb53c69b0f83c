"""Threads that are asleep at attach, on every back end."""
import json

import pytest

from harness import FRAME_POINTERS, NO_FRAME_POINTERS, weight_in, workload
from hung import asleep
from marks import EPOLL_WAIT

PATHS = {
    "in_epoll": ("in_epoll", EPOLL_WAIT),
    "in_read": ("in_read",),
    "under_alloca": ("under_alloca", EPOLL_WAIT),
    "under_array": ("under_array", EPOLL_WAIT),
    "far_down": ("far_down", *["descend"] * 1001, EPOLL_WAIT),
    "on_other_stack": ("on_other_stack", "handler", EPOLL_WAIT),
    "stuck": ("_start", "main"),
}


@pytest.mark.arm64("bpf", "perf", "poll")
@pytest.mark.parametrize("flags", [NO_FRAME_POINTERS, FRAME_POINTERS], ids=["plain", "frame-pointers"])
def test_sleepers_get_whole_stacks_and_the_whole_window(backend, folder, flags):
    with asleep(workload("stuck.c", flags), **backend.user) as process:
        recording = backend.record(folder, "-p", process.pid, "--for", "300ms")
    report, stacks = recording.report(), recording.folded()
    assert {thread["name"] for thread in report["threads"]} == set(PATHS)
    for thread in report["threads"]:
        assert thread["blocked_ns"] == thread["wall_ns"] == pytest.approx(report["wall_ns"], rel=0.01)
        own = {stack: weight for stack, weight in stacks.items() if stack[0] == thread["name"]}
        assert not [stack for stack in own if stack[1].startswith("[")]
        assert weight_in(own, *PATHS[thread["name"]]) == pytest.approx(thread["wall_ns"] / 1000, abs=2)


@pytest.mark.arm64("bpf", "perf", "poll")
def test_no_call_is_interrupted_or_cut_short(backend, folder):
    with asleep(workload("stuck.c"), "busy", awake=2, **backend.user) as process:
        for _ in range(2):
            backend.record(folder, "-p", process.pid, "--for", "300ms")
        backend.dwell("stacks", "-p", process.pid)
        counts = json.loads(process.communicate("")[0])
    assert counts["large_calls"] > 0 and counts["interrupted"] == 0
    assert counts["cut_short"] == 0 or "--allow-stops" in backend.flags
