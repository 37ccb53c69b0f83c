"""Real programs, as Debian ships them, get whole stacks that end in a known entry point."""
import os
import random
import shutil
import socket
import subprocess

import pytest

from backends import IS_EMULATED
from harness import ROOT, assert_time_adds_up, started, wait_until, weight_in
from steal import stolen_us

ENTRY_POINTS = ("_start", "clone", "clone3", "__clone3", "_dl_start_user", "entry_SYSCALL_64", "ret_from_fork",
                "asm_", "el0t_64_") + ("ld-linux-",) * IS_EMULATED  # A guest has no names for the dynamic linker.

pytestmark = pytest.mark.backends("bpf")


def program(name):
    return shutil.which(name, path=os.defpath) or pytest.skip(f"{name} is not installed")


def assert_whole(recording):
    """A stripped program's entry point has no name, so it is known by what it calls."""
    stacks = recording.folded("--no-inline")
    whole = sum(weight for stack, weight in stacks.items() if not stack[1].startswith("[") and
                (stack[1].startswith(ENTRY_POINTS) or stack[2:3] == ("__libc_start_main",)))
    assert_time_adds_up(recording.report())
    assert whole >= 0.99 * sum(stacks.values()) - stolen_us()
    return stacks


@pytest.mark.arm64
def test_sqlite_waits_for_fdatasync_under_sqlite3_step(backend, folder):
    inserts = "create table t(a);\n" + "insert into t values (hex(randomblob(100)));\n" * 500
    recording = backend.record(folder, "--", program("sqlite3"), "t.db", input=inserts)

    assert weight_in(assert_whole(recording), "sqlite3_step", "fdatasync") > 0


def test_xz_with_two_threads(backend, folder):
    (folder / "text").write_text(random.Random(1).randbytes(1500000).hex())
    recording = backend.record(folder, "--", program("xz"), "-T2", "--block-size=1MiB", "text")

    assert_whole(recording)
    assert len(recording.report()["threads"]) == 3


@pytest.mark.arm64
def test_python(backend, folder):
    recording = backend.record(folder, "--", program("python3"), ROOT / "bench" / "busy_python.py", 1)

    assert weight_in(assert_whole(recording), "_PyEval_EvalFrameDefault") > 800000


def test_a_parallel_build(backend, folder):
    objects = " ".join(f"{path.stem}.o" for path in (ROOT / "src" / "base").glob("*.c"))
    (folder / "Makefile").write_text(f"VPATH = {ROOT}/src/base\nCFLAGS = -O2 -D_GNU_SOURCE -I{ROOT}/src\n"
                                     f"CC = {program('gcc')}\nall: {objects}\n")
    recording = backend.record(folder, "--", program("make"), "-j2")

    assert {"make", "cc1", "as"} <= {stack[0] for stack in assert_whole(recording)}


def test_redis_under_load(backend, folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    with started(program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", "", cwd=folder) as server:
        ping = [program("redis-cli"), "-p", port, "ping"]
        wait_until(lambda: subprocess.run(ping, capture_output=True).returncode == 0, "redis answer")
        recording = backend.record(folder, "-p", server.pid, "--", program("redis-benchmark"), "-q", "-p", port,
                                   "-n", 30000, "-t", "set,get")

    assert weight_in(assert_whole(recording), "aeMain", "readQueryFromClient") > 0
