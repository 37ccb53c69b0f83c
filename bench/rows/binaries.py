"""A run that executes more distinct binaries than can be mapped at once. BINARIES shortens it."""
import os
import re
from collections.abc import Iterator
from pathlib import Path

from harness import DWELL, NO_FRAME_POINTERS, workload
from measure import Row, need_root, run

COUNT = int(os.environ.get("BINARIES", 40000))


def many_binaries(folder: Path, *rotation: str) -> Row:
    folder.mkdir()
    program = workload("many_binaries.c", (*NO_FRAME_POINTERS, "-Wl,--build-id=0x" + "ab" * 20))
    sizes = run(DWELL, "record", "-q", "-o", folder / "data", *rotation, "--", program, COUNT, folder).stdout
    mappings, resident_kb = zip(*(map(int, line.split()) for line in sizes.splitlines()))
    stacks = run(DWELL, "export", "--format", "folded", *folder.glob("data*")).stdout
    named = {int(number) for number in re.findall(r";wait_(\d+);", stacks)}
    early_mb, late_mb = max(resident_kb[:5]) / 1000, max(resident_kb[5:]) / 1000
    return Row(f"{COUNT:,} distinct binaries, {' '.join(rotation) or 'in one file'}",
               f"{len(named):,} named; at most {max(mappings):,} mappings; {early_mb:.0f} MB in the first half, "
               f"{late_mb:.0f} MB in the second", "", "the last is named" + ("; level within 10%" if rotation else ""),
               COUNT in named and (not rotation or late_mb <= 1.1 * early_mb))


def rows(folder: Path) -> Iterator[Row]:
    need_root()
    yield many_binaries(folder / "rotated", "--rotate", "5s")
    yield many_binaries(folder / "whole")
