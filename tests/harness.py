"""Runs dwell and its workloads for the end-to-end tests."""
import atexit
import contextlib
import functools
import hashlib
import json
import os
import pwd
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from steal import stolen_us

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("DWELL_BUILD", ROOT / "build"))
WORKLOADS = ROOT / "tests" / "workloads"
NO_FRAME_POINTERS = ("-O2", "-fomit-frame-pointer")
FRAME_POINTERS = ("-O2", "-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer")

# Programs live in a folder that every user can read, as some tests run as nobody.
PROGRAMS = Path(tempfile.mkdtemp(prefix="dwell-test-"))
PROGRAMS.chmod(0o755)
atexit.register(shutil.rmtree, PROGRAMS, ignore_errors=True)
DWELL = shutil.copy(BUILD / "dwell", PROGRAMS)


def as_nobody():
    """Arguments for subprocess that drop root."""
    user = pwd.getpwnam("nobody")
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


@functools.cache
def workload(source, flags=NO_FRAME_POINTERS, compiler="gcc"):
    """Compiles a file of tests/workloads and returns the program, which has the file's name."""
    folder = PROGRAMS / hashlib.sha1(repr((flags, compiler)).encode()).hexdigest()[:8]
    folder.mkdir(exist_ok=True)
    program = folder / Path(source).stem
    subprocess.run([compiler, "-D_GNU_SOURCE", WORKLOADS / source, "-o", program, "-pthread", *flags], check=True)
    return program


def dwell(*arguments, status=0, timeout=120, prefix=(), **options):
    """Runs dwell, checks its exit status unless that is None, and returns the finished process."""
    options.setdefault("encoding", "utf-8")
    done = subprocess.run([*map(str, prefix), DWELL, *map(str, arguments)], capture_output=True, timeout=timeout,
                          **options)
    assert status is None or done.returncode == status, done.stderr
    return done


@contextlib.contextmanager
def started(*command, **options):
    """A process with piped text output that is killed on leaving the block."""
    options = {"stdout": subprocess.PIPE, "text": True, **options}
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


@dataclass
class Clocks:
    """What clocks other than dwell's say of a recorded run."""
    elapsed_ns: int  # From before dwell started until it had exited.
    lifetimes_ns: dict  # By PID: how long the main thread of each workload that ran to its end says it lived.


class Report(dict):
    """The output of `report --json`, with the run's clocks where it covers the whole of a run."""
    clocks = None


class Recording:
    """A file that dwell can read. `stdout` and `stderr` are those of the run that made it."""

    def __init__(self, path, stdout="", stderr="", clocks=None):
        self.path, self.stdout, self.stderr, self.clocks = path, stdout, stderr, clocks

    def read(self, command, *options):
        return dwell(command, "-i", self.path, *options).stdout

    def report(self, *options):
        report = Report(json.loads(self.read("report", "--json", *options)))
        report.clocks = None if options else self.clocks
        return report

    def folded(self, *options):
        """Maps (thread name, root, ..., leaf) to its weight: microseconds for time."""
        lines = (line.rsplit(" ", 1) for line in self.read("export", "--format", "folded", *options).splitlines())
        return {tuple(stack.split(";")): int(weight) for stack, weight in lines}


def record(folder, *arguments, name="dwell.data", **options):
    with tempfile.NamedTemporaryFile("r", dir=PROGRAMS) as lifetimes:
        os.chmod(lifetimes.name, 0o666)
        environment = {**(options.pop("env", None) or os.environ), "WORKLOAD_LIFETIMES": lifetimes.name}
        start_ns = time.monotonic_ns()
        done = dwell("record", "-o", folder / name, *arguments, **{"cwd": folder, "env": environment, **options})
        clocks = Clocks(time.monotonic_ns() - start_ns, dict(map(int, line.split()) for line in lifetimes))
    if "--for" in arguments:  # The workload may have outlived the recording.
        clocks.lifetimes_ns = {}
    return Recording(folder / name, done.stdout, done.stderr, clocks)


def weight_in(stacks, *functions):
    """The weight of the stacks that have these functions in this order from the root."""
    def holds(stack):
        frames = iter(stack[1:])
        return all(function in frames for function in functions)
    return sum(weight for stack, weight in stacks.items() if holds(stack))


def whole_share(stacks):
    """The share of the weight that has a stack, and a complete one."""
    return sum(weight for stack, weight in stacks.items() if not stack[1].startswith("[")) / sum(stacks.values())


def assert_time_adds_up(report, lost_allowed=False, carried_ns=0):
    """Each thread's states fill its life, and that life agrees with clocks that are not dwell's.

    One of a run's rotated files may also hold `carried_ns` that the file before it could not yet place.
    """
    assert report["threads"]
    for thread in report["threads"]:
        states = [thread[f"{state}_ns"] for state in ("running", "runnable", "blocked", "lost")]
        assert sum(states) == thread["wall_ns"] <= report["wall_ns"] + carried_ns, thread
        if thread["lost_ns"] and not lost_allowed:
            # perf's rings overflow if dwell is kept from them for longer than they last, which is at least 20 ms.
            assert report["backend"] == "perf" and thread["lost_ns"] <= (stolen_us() - 20000) * 1000, thread
    if getattr(report, "clocks", None):
        assert_clocks_agree(report, report.clocks)


def assert_clocks_agree(report, clocks):
    assert report["wall_ns"] <= clocks.elapsed_ns
    for thread in report["threads"]:
        lived_ns = clocks.lifetimes_ns.get(thread["tid"], 0)
        # poll knows of a birth and a death only to within the time between two polls.
        allowed_ns = 0.05 * lived_ns + 50e6 if report["backend"] == "poll" else 0.002 * lived_ns + 1e6
        missing_ns = lived_ns - thread["wall_ns"]
        assert missing_ns <= allowed_ns or missing_ns <= allowed_ns + stolen_us() * 1000, (thread, lived_ns)


def wait_until(condition, what, limit_s=60):
    deadline = time.monotonic() + limit_s
    while not condition():
        assert time.monotonic() < deadline, f"never saw {what}"
        time.sleep(0.02)


def wait_until_recording(path, threads=1):
    """Waits for a running recorder to flush that many threads."""
    def flushed():
        done = dwell("report", "--json", "-i", path, status=None)
        return done.returncode == 0 and len(json.loads(done.stdout)["threads"]) >= threads
    wait_until(flushed, f"{threads} threads in {path}")
