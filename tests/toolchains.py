"""Ways to build a workload that change how it is unwound. Each skips the test where its tools are missing."""
import functools
import os
import shutil
import subprocess

import pytest

from harness import FRAME_POINTERS, NO_FRAME_POINTERS, PROGRAMS, WORKLOADS, workload

NO_TABLES = "-fno-asynchronous-unwind-tables"
BUILDS = {
    "gcc": ("gcc",),
    "frame-pointers": ("gcc", *FRAME_POINTERS),
    "lld": ("gcc", "-fuse-ld=lld"),
    "mold": ("gcc", "-fuse-ld=mold"),
    "no-pie": ("gcc", "-no-pie", "-fno-pie"),
    "static": ("gcc", "-static"),
    "static-pie": ("gcc", "-static-pie"),
    "lazy": ("gcc", "-Wl,-z,lazy"),
    "now": ("gcc", "-Wl,-z,now"),
    "ibtplt": ("gcc", "-fcf-protection", "-Wl,-z,ibtplt"),
    "bti-plt": ("gcc", "-no-pie", "-mbranch-protection=standard", "-Wl,-z,force-bti", "-T",
                WORKLOADS / "unguarded.ld"),
    "musl": ("musl-gcc",),
    "musl-static": ("musl-gcc", "-static"),
    "32-bit": ("gcc", "-m32"),
    "no-tables": ("gcc", NO_TABLES),
    "debug-frame": ("gcc", NO_TABLES, "-g", "-gz"),
    "libgcc": ("g++",),
    "llvm-libunwind": ("g++", "-Wl,--no-as-needed", "-l:libunwind.so.1"),
    "sframe": ("gcc", "-Wa,--gsframe"),
    "signed": ("gcc", "-mbranch-protection=standard"),
}


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


def built(source, build):
    compiler, *flags = BUILDS[build]
    need(compiler)
    try:
        probe = "templates.cpp" if compiler.endswith("++") else "every_frame.c"
        workload(probe, (*NO_FRAME_POINTERS, *flags), compiler)
    except subprocess.CalledProcessError:
        pytest.skip(f"{compiler} {' '.join(flags)} does not work here")
    return workload(source, (*NO_FRAME_POINTERS, *flags), compiler)


@functools.cache
def runtime(name):
    """The command that runs a program of tests/workloads/runtimes. It takes milliseconds to run for."""
    sources, program = PROGRAMS / "workloads" / "runtimes", PROGRAMS / f"runtime-{name}"
    shutil.copytree(WORKLOADS, sources.parent, dirs_exist_ok=True)
    build, command = {
        "c++": (["g++", "-O2", "-pthread", "-o", program, "busy.cpp"], [program]),
        "rust": (["rustc", "-O", "-o", program, "busy.rs"], [program]),
        "go": (["go", "build", "-ldflags=-s -w", "-o", program, "busy.go"], [program]),
        "cgo": (["go", "build", "-o", program, "through_c.go"], [program]),
        "callback": (["go", "build", "-o", program, "called_back.go"], [program]),
        "python": (None, ["/usr/bin/python3", sources / "busy.py"]),
        "node": (None, ["node", "--perf-basic-prof", sources / "busy.js"]),
        "java": (["javac", "-d", program, "Busy.java"],
                 ["java", "-XX:+PreserveFramePointer", "-cp", program, "Busy"]),
    }[name]
    need((build or command)[0])
    if build:
        subprocess.run(build, cwd=WORKLOADS / "runtimes", check=True, env={"HOME": str(PROGRAMS), **os.environ})
    return command
