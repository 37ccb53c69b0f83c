"""Stops programs at many points, and compares each walk with libdw's or with the calls really made."""
import json
import subprocess

import pytest

from harness import BUILD, workload
from toolchains import built, need, runtime


def compare(*arguments):
    done = subprocess.run([BUILD / "compare_walks", *map(str, arguments)], capture_output=True, text=True,
                          timeout=300)
    assert done.returncode == 0, done.stderr
    counts = json.loads(done.stdout)
    assert counts["all_registers"]["wrong"] == 0 and counts["sleeper"]["wrong"] == 0, done.stderr
    return counts["points"], counts["all_registers"]["complete"] / counts["points"]


@pytest.mark.parametrize("name", ["c++", "python", "openssl"])
def test_seeded_stops_agree_with_libdw(name):
    if name == "openssl":
        need("openssl")
        command = ["openssl", "speed", "-seconds", 60, "rsa2048"]
    else:
        command = [*runtime(name), 600_000]
    points, whole = compare("libdw", 1, 1200, *command)
    assert points == 1200 and whole >= 0.995


@pytest.mark.parametrize("build", ["static", "musl-static", "lld", "mold", "musl", "32-bit", "no-tables"])
def test_every_instruction_agrees_with_the_calls_made(build):
    points, whole = compare("calls", "main", 15_000, built("every_frame.c", build))
    assert points > 3000 and whole >= 0.99


def test_old_frames_and_false_tables_mislead_no_walk():
    points, whole = compare("calls", "main", 15_000, workload("misleading_frames.S", ("-Wl,-z,now",)))
    assert points > 1000 and whole == 1


@pytest.mark.parametrize("build", ["libgcc", "llvm-libunwind"])
def test_no_instruction_of_a_throw_has_false_callers(build):
    points, whole = compare("calls", "main", 100_000, built("throws.cpp", build))
    assert points > 5000 and whole >= 0.95
