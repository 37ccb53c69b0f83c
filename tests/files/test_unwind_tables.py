"""Every kind of unwind table gives what .eh_frame gives for the same code."""
import shutil
import subprocess

import pytest

from harness import BUILD, ROOT
from toolchains import built, need


def callers(program):
    lines = subprocess.check_output([BUILD / "table_callers", program], text=True)
    return dict(line.split() for line in lines.splitlines())


def objcopy(*arguments):
    need("objcopy")
    subprocess.run(["objcopy", *map(str, arguments)], check=True)


def without_eh_frame(program, folder):
    objcopy("--dump-section", f".eh_frame={folder / 'section'}", program, folder / "unused")
    table = (folder / "section").read_bytes()
    (folder / "blanked").write_bytes(program.read_bytes().replace(table, bytes(len(table))))
    return folder / "blanked"


# Binutils 2.40, 2.45 and 2.46 made the files. Only the last covers realigned frames.
@pytest.mark.parametrize("version, share", [(1, 0.3), (2, 0.3), (3, 1), ("installed", 0.6)])
def test_sframe(folder, version, share):
    saved = ROOT / "tests" / "fuzz" / "inputs" / "walk" / f"sframe_{version}"
    program = built("every_frame.c", "sframe") if version == "installed" else saved
    expected, found = callers(program), callers(without_eh_frame(program, folder))
    assert found.items() <= expected.items() and len(found) >= share * len(expected) > 0


@pytest.mark.parametrize("compression", ["none", "zlib", "zlib-gnu", "zstd"])
@pytest.mark.parametrize("place", ["inside", "debug file"])
def test_debug_frame(folder, compression, place):
    program = shutil.copy(built("every_frame.c", "debug-frame"), folder)
    objcopy("--decompress-debug-sections", program)
    objcopy(f"--compress-debug-sections={compression}", program)
    if place == "debug file":
        objcopy("--only-keep-debug", program, folder / "frames.debug")
        objcopy("--strip-all", f"--add-gnu-debuglink={folder / 'frames.debug'}", program)
    expected = callers(built("every_frame.c", "gcc"))
    assert len(expected) > 300 and callers(program) == expected
