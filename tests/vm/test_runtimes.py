"""Go, Node.js and Java in a guest, with runs that suit an emulated CPU. The interpreters' own tests run there too."""
from pathlib import Path

import pytest

from backends import IS_EMULATED
from go_programs import go_program
from harness import weight_in, whole_share
from live import test_go, test_java, test_node
from runtimes import script
from toolchains import need

pytestmark = [pytest.mark.core, pytest.mark.skipif(not IS_EMULATED, reason="runs only under ./dev test --vm")]

# What each function of known_stacks.go calls. A panic runs `rescue` on top of the function that faulted.
GO_CALLS = {
    "work": {"round"},
    "round": {"largeFrame", "readClock", "attempt"},
    "largeFrame": {"smallFrame"},
    "smallFrame": {"leafWithoutFrame", "leafWithFrame"},
    "attempt": {"fault", "rescue"},
    "fault": {"rescue"},
    "rescue": {"leafWithoutFrame"},
}


@pytest.mark.backends("bpf", "perf")
def test_go_has_true_frames_while_it_runs(backend, folder):
    need("/usr/bin/go")
    recording = backend.record(folder, "-F", 499, "--", go_program("/usr/bin/go", "go/known_stacks.go"), 3000)
    stacks = {stack: weight for stack, weight in recording.folded("--state", "running").items()
              if any(frame.removeprefix("main.") in GO_CALLS or frame.startswith("main.leaf") for frame in stack)}
    for stack in stacks:
        own = [frame.removeprefix("main.") for frame in stack if frame.startswith("main.")]
        assert all(callee in GO_CALLS.get(caller, ()) for caller, callee in zip(own, own[1:])), stack
        assert stack[1] == "[truncated]" or stack[1:3] == ("runtime.goexit", "main.work"), stack
    assert weight_in(stacks, "main.smallFrame", "main.leafWithoutFrame") > 0
    assert weight_in(stacks, "main.attempt", "main.fault", "runtime.sigpanic", "main.rescue") > 0
    # A handler runs on a stack of its own, and perf copies only one.
    assert whole_share({stack: weight for stack, weight in stacks.items()
                        if backend.name == "bpf" or "runtime.sigtramp" not in stack}) > 0.99


@pytest.mark.parametrize("linking", ["stripped", "stripped-pie"])
def test_go_has_true_frames_while_it_waits(linking):
    need("/usr/bin/go")
    test_go.test_stacks_agrees_with_the_dump_that_go_makes("/usr/bin/go", linking)


@pytest.mark.backends("bpf")
@pytest.mark.parametrize("tier", ["all", "sparkplug"])
def test_node_has_true_frames_while_it_runs(backend, folder, tier):
    need(test_node.DEBIAN)
    command = (test_node.DEBIAN, "--expose-gc", *test_node.TIERS[tier], script("node/known_stacks.js"), 600000)
    with test_node.warm(backend, *command) as process:
        stacks = backend.record(folder, "-F", 199, "-p", process.pid, "--for", 6).folded("--state", "running")
    assert test_node.assert_only_known_calls(stacks) >= {"main", "round", "viaClosures", "youngSum", "leafSum"}
    # An emulated dwell reads late, and an interpreted frame whose closure has moved by then cuts its stack.
    assert whole_share({stack: weight for stack, weight in stacks.items()
                        if stack[1:3] != ("[truncated]", "Builtins_InterpreterEntryTrampoline")}) > 0.9


def test_node_has_true_frames_while_it_waits():
    need(test_node.DEBIAN)
    test_node.test_a_blocked_thread_has_the_frames_that_v8_reports(test_node.DEBIAN)


@pytest.mark.backends("bpf")
def test_java_has_true_frames_while_it_runs(backend, folder):
    need(test_java.DEBIAN)
    command = test_java.command(Path(test_java.DEBIAN), "-Xmx64m", "Churn", 10000)
    test_java.assert_churn_has_only_known_calls(backend.record(folder, "-F", 199, "--", *command))


def test_java_has_true_frames_while_it_waits():
    need(test_java.DEBIAN)
    test_java.test_blocked_threads_have_the_names_frames_and_lines_that_jstack_shows(Path(test_java.DEBIAN), "-Xmixed")
