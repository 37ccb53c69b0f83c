"""Starts workloads that go to sleep, and waits until they have."""
import contextlib
import subprocess
import time
from pathlib import Path

from harness import started


def wait_until(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def thread_states(pid):
    """The kernel's letter for each thread."""
    return [path.read_bytes().rsplit(b") ", 1)[1][:1].decode() for path in Path(f"/proc/{pid}/task").glob("*/stat")]


@contextlib.contextmanager
def asleep(*command, awake=0, **options):
    """A workload that has said "ready", once at most `awake` of its threads still run."""
    with started(*command, stdin=subprocess.PIPE, **options) as process:
        assert process.stdout.readline() == "ready\n"
        for _ in range(3):
            wait_until(lambda: sum(state not in "SZ" for state in thread_states(process.pid)) <= awake)
            time.sleep(0.01)
        yield process
