"""The cost of a frame against libunwind, and of recording a compiler with large libraries."""
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import harness
from measure import Row, need, run

BUSY = harness.WORKLOADS / "runtimes"
COMPILE_SECONDS = 5
# Compiles again and again, then notes the time.
WRAPPER = """
import subprocess, sys, time
end = time.monotonic() + float(sys.argv[1])
while time.monotonic() < end:
    subprocess.run(sys.argv[2:], check=True)
print(time.monotonic())
"""


def frame_rows() -> Iterator[Row]:
    python = need("/usr/bin/python3")  # The one on PATH may be a shell script.
    output = run(harness.BUILD / "unwind_speed", 1000, 15, python, BUSY / "busy.py", 60_000).stdout
    warm = [list(map(float, line.split())) for line in output.splitlines()]
    ours, theirs = (statistics.median(line[column] for line in warm) for column in (0, 2))
    times = statistics.median(line[2] / line[0] for line in warm)
    yield Row("Unwinding Python's C frames with a warm cache, a frame", f"{ours:.1f} ns", "",
              "at most 25 ns", ours <= 25)
    yield Row("The same samples, speed against libunwind's remote unwinding", f"{times:.0f}×",
              f"libunwind {theirs:.0f} ns", "at least 10×", times >= 10)


def watch_peak_mb(process: subprocess.Popen) -> float:
    """Waits for the process. Its resource usage would count the compiler's memory too."""
    peak_kb = 0
    while process.poll() is None:
        found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        peak_kb = int(found[1]) if found else peak_kb
        time.sleep(0.005)
    return peak_kb / 1000


def compiler_rows(folder: Path) -> Iterator[Row]:
    compiler = (need("clang++"), "-O2", "-c", BUSY / "busy.cpp", "-o", folder / "busy.o")
    with harness.started(harness.DWELL, "record", "-q", "-o", folder / "clang.data", "--",
                         sys.executable, "-c", WRAPPER, COMPILE_SECONDS, *compiler) as recorder:
        peak_mb = watch_peak_mb(recorder)
        late_s = time.monotonic() - float(recorder.stdout.read())
    yield Row("Recording clang compiling C++, time from its end to dwell's", f"{late_s:.2f} s", "",
              "at most 1 s", late_s <= 1)
    yield Row("The same, the recorder's peak memory", f"{peak_mb:.0f} MB", "", "under 200 MB", peak_mb < 200)


def rows(folder: Path) -> Iterator[Row]:
    yield from frame_rows()
    yield from compiler_rows(folder)
