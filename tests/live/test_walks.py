"""Stops programs at many points, and compares each walk with libdw's or with the calls really made."""
import json
import os
import subprocess

import pytest

from harness import BUILD, FRAME_POINTERS, NO_FRAME_POINTERS, workload
from marks import IS_ARM64, only_on_x86
from toolchains import built, need, runtime


def compare(*arguments, **environment):
    done = subprocess.run([BUILD / "compare_walks", *map(str, arguments)], capture_output=True, text=True,
                          timeout=900, env={**os.environ, **environment})
    assert done.returncode == 0, done.stderr
    counts = json.loads(done.stdout)
    assert counts["all_registers"]["wrong"] == 0 and counts["sleeper"]["wrong"] == 0, done.stderr
    assert counts["all_registers"]["frames"] > 2 * counts["points"], "too few frames were compared"
    return counts["points"], counts["all_registers"]["complete"] / counts["points"]


def compare_with_libdw(*command):
    # libdw believes glibc's table for lazy binding on arm64, which is wrong.
    return compare("libdw", 1, 1200, *command, LD_BIND_NOW="1" * IS_ARM64)


@pytest.mark.arm64
@pytest.mark.parametrize("name", ["c++", "python", "openssl"])
def test_seeded_stops_agree_with_libdw(name):
    if name == "openssl":
        need("openssl")
        command = ["openssl", "speed", "-seconds", 60, "rsa2048"]
    else:
        command = [*runtime(name), 600_000]
    points, whole = compare_with_libdw(*command)
    assert points == 1200 and whole >= 0.995


@pytest.mark.arm64
@pytest.mark.skipif(not IS_ARM64, reason="only arm64 has a link register and signed return addresses")
@pytest.mark.parametrize("frames", [FRAME_POINTERS, NO_FRAME_POINTERS], ids=["linked", "unlinked"])
@pytest.mark.parametrize("protection", ["none", "pac-ret+leaf+b-key"])
def test_arm64_agrees_with_libdw_however_frames_are_made(frames, protection):
    program = workload("runtimes/busy.cpp", (*frames, f"-mbranch-protection={protection}"), "g++")
    points, whole = compare_with_libdw(program, 600_000)
    assert points == 1200 and whole >= 0.995


@pytest.mark.parametrize("build", ["static", "musl-static", "lld", "mold", "musl", "32-bit", "no-tables",
                                   "signed"])
def test_every_instruction_agrees_with_the_calls_made(build):
    points, whole = compare("calls", "main", 15_000, built("every_frame.c", build))
    assert points > 3000 and whole >= 0.99


@only_on_x86("the program is x86 assembly")
def test_old_frames_and_false_tables_mislead_no_walk():
    points, whole = compare("calls", "main", 15_000, workload("misleading_frames.S", ("-Wl,-z,now",)))
    assert points > 1000 and whole == 1


@pytest.mark.parametrize("build", ["libgcc", "llvm-libunwind"])
def test_no_instruction_of_a_throw_has_false_callers(build):
    points, whole = compare("calls", "main", 100_000, built("throws.cpp", build))
    assert points > 5000 and whole >= 0.95
