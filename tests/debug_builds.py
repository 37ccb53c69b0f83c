"""Builds one program with its debug data kept in each way that distributions and build systems use."""
import re
import shutil
import subprocess

import pytest

from harness import WORKLOADS


def run(*command, **options):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True,
                          **options).stdout


def compile_inlines(folder, *flags, compiler="gcc"):
    folder.mkdir(parents=True, exist_ok=True)
    for name, defines in (("second", ["-DSECOND_UNIT"]), ("first", [])):
        run(compiler, "-O2", "-g", *flags, *defines, "-c", WORKLOADS / "inlines.c", "-o", f"{name}.o",
            cwd=folder)
    run(compiler, "-Wl,--build-id", *flags, "second.o", "first.o", "-o", "inlines", cwd=folder)
    return folder / "inlines"


def build_id(program):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", program))[1]


def move_debug_data(program, destination, *flags):
    destination.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", *flags, program, destination)
    run("strip", program)
    return destination


def by_debuglink(program, *flags, where="."):
    debug = move_debug_data(program, program.parent / where / "inlines.debug", *flags)
    run("objcopy", f"--add-gnu-debuglink={debug}", program)


def by_build_id(program, root):
    identity = build_id(program)
    move_debug_data(program, root / "usr/lib/debug/.build-id" / identity[:2] / f"{identity[2:]}.debug")


def by_dwz(program):
    twin = shutil.copy(program, program.parent / "twin")
    run("dwz", "-m", program.parent / "common.debug", "-M", "common.debug", program, twin)
    assert ".gnu_debugaltlink" in run("readelf", "-SW", program)
    by_debuglink(program)


def by_package(program, tool):
    parts = list(program.parent.glob("*.dwo"))
    run(tool, "-o", f"{program}.dwp", *parts)
    for part in parts:
        part.unlink()


def by_mini_debug_info(program):
    mini = move_debug_data(program, program.parent / "mini")
    run("strip", "--strip-debug", mini)
    run("xz", mini)
    run("objcopy", f"--add-section=.gnu_debugdata={mini}.xz", program)
    mini.with_suffix(".xz").unlink()


def compressed(program, method):
    run("objcopy", f"--compress-debug-sections={method}", program)


SPLIT = "-gsplit-dwarf"
# The compiler, flags that leave its code the same, and what is done to the program afterwards.
LAYOUTS = {
    "dwarf4": ("gcc", ["-gdwarf-4"], None),
    "zlib": ("gcc", [], lambda program: compressed(program, "zlib")),
    "zlib-gnu": ("gcc", [], lambda program: compressed(program, "zlib-gnu")),
    "zstd": ("gcc", [], lambda program: compressed(program, "zstd")),
    "debuglink": ("gcc", [], by_debuglink),
    "debuglink-folder-zstd": ("gcc", [], lambda program: by_debuglink(
        program, "--compress-debug-sections=zstd", where=".debug")),
    "dwz": ("gcc", [], by_dwz),
    "split": ("gcc", [SPLIT], None),
    "split-debuglink": ("gcc", [SPLIT], by_debuglink),
    "split4": ("gcc", [SPLIT, "-gdwarf-4"], None),
    "package4": ("gcc", [SPLIT, "-gdwarf-4"], lambda program: by_package(program, "dwp")),
    "clang-split": ("clang", [SPLIT], None),
    "clang-split4": ("clang", [SPLIT, "-gdwarf-4"], None),
    "clang-package": ("clang", [SPLIT], lambda program: by_package(program, "llvm-dwp")),
}


def build(folder, layout, *more_flags):
    compiler, flags, finish = LAYOUTS[layout]
    program = compile_inlines(folder, *flags, *more_flags, compiler=compiler)
    if finish:
        finish(program)
    return program
