"""Starts workloads that go to sleep, and waits until they have."""
import contextlib
import subprocess
import time
from pathlib import Path

from harness import started, wait_until


def thread_states(pid):
    """The kernel's letter for each thread."""
    paths = Path(f"/proc/{pid}/task").glob("*/stat")
    return [path.read_bytes().rsplit(b") ", 1)[1][:1].decode() for path in paths]


@contextlib.contextmanager
def asleep(*command, awake=0, **options):
    """A workload that has said "ready", once at most `awake` of its threads still run."""
    with started(*command, stdin=subprocess.PIPE, **options) as process:
        assert process.stdout.readline() == "ready\n"
        for _ in range(3):
            wait_until(lambda: sum(state not in "SZ" for state in thread_states(process.pid)) <= awake,
                       "its threads asleep")
            time.sleep(0.01)
        yield process
