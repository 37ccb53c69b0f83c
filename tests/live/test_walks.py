"""Stops programs at many points, and compares each walk with libdw's or with the calls that were really made."""
import json
import os
import subprocess

import pytest

from harness import BUILD, NO_FRAME_POINTERS, workload
from toolchains import built, need, runtime


def compare(*arguments, env=()):
    done = subprocess.run([BUILD / "compare_walks", *map(str, arguments)], capture_output=True, text=True, timeout=300,
                          env={**os.environ, **dict(env)})
    assert done.returncode == 0, done.stderr
    counts = json.loads(done.stdout)
    assert counts["all_registers"]["wrong"] == 0 and counts["sleeper"]["wrong"] == 0, done.stderr
    return counts["points"], counts["all_registers"]["complete"] / counts["points"]


@pytest.mark.parametrize("name", ["c++", "python", "openssl"])
def test_seeded_stops_agree_with_libdw(name):
    if name == "openssl":
        need("openssl")
    command = ["openssl", "speed", "-seconds", 60, "rsa2048"] if name == "openssl" else [*runtime(name), 600_000]
    points, whole = compare("libdw", 1, 2000, *command)
    assert points == 2000 and whole >= 0.995


@pytest.mark.parametrize("build", ["static", "musl-static", "lld", "mold", "32-bit", "no-tables"])
def test_every_instruction_agrees_with_the_calls_made(build):
    points, whole = compare("calls", "main", 20_000, built("every_frame.c", build))
    assert points > 5000 and whole >= 0.99


def test_sframe_alone_gives_the_true_calls(folder):
    """DWELL_TEST_BINUTILS may list other binutils' folders, with colons between, to try their versions too."""
    need("objcopy")
    others = [f"-B{path}" for path in os.environ.get("DWELL_TEST_BINUTILS", "").split(":") if path]
    programs = [workload("every_frame.c", (*NO_FRAME_POINTERS, "-Wa,--gsframe", other)) for other in others]
    for program in [built("every_frame.c", "sframe"), *programs]:
        points, whole = compare("calls", "main", 20_000, program, env={"DWELL_CALL_GRAPH": "sframe"})
        assert points > 5000 and whole >= 0.99
