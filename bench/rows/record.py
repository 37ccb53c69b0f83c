"""What recording costs the target, and what the recorder itself takes."""
import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from harness import DWELL, started, workload
from measure import Row, cpu_seconds, interleave, need, need_root, own_time, ratio, run


def recorder(folder: Path, backend: str) -> tuple[object, ...]:
    return DWELL, "record", "-q", "--backend", backend, "-o", folder / backend, "--"


def perf(folder: Path, *options: str) -> tuple[object, ...]:
    return need("perf"), "record", "-q", "--no-bpf-event", "-o", folder / "perf.data", *options, "--"


def cpu_bound(folder: Path) -> Iterator[Row]:
    work = (workload("crunch.c"), 120000)
    times = interleave(15, {"alone": own_time(*work), "dwell": own_time(*recorder(folder, "bpf"), *work),
                            "peer": own_time(*perf(folder, "-F", "999", "--call-graph", "dwarf"), *work)})
    cost = ratio(times, "dwell", "alone")
    yield Row("A CPU-bound program: time against no profiler", f"{cost:.3f}×",
              f"perf with dwarf stacks: {ratio(times, 'peer', 'alone'):.3f}×", "≤ 1.02×", cost <= 1.02)


def recorder_cost(folder: Path, name: str, *work: object) -> Row:
    with started(*work) as target, subprocess.Popen([DWELL, "record", "-q", "-o", str(folder / "cost"), "-p",
                                                     str(target.pid)]) as dwell:
        time.sleep(1)
        before = cpu_seconds(dwell.pid), time.monotonic()
        time.sleep(4)
        share = (cpu_seconds(dwell.pid) - before[0]) / (time.monotonic() - before[1])
        target.kill()
        peak_mb = os.wait4(dwell.pid, 0)[2].ru_maxrss / 1000
    return Row(f"The recorder, with one CPU busy in {name}", f"{share:.1%} of a core, {peak_mb:.0f} MB", "",
               "≤ 5%, ≤ 100 MB", share <= 0.05 and peak_mb <= 100)


def start_up(folder: Path) -> Iterator[Row]:
    times = interleave(15, {"dwell": lambda: run(DWELL, "record", "-o", folder / "true", "--", "true").wall_s,
                            "peer": lambda: run(*perf(folder, "-g"), "true").wall_s})
    share = ratio(times, "dwell", "peer")
    yield Row("`dwell record -- true`", f"{min(times['dwell']) * 1000:.0f} ms, {share:.2f}× perf's",
              f"`perf record --no-bpf-event -g true`: {min(times['peer']) * 1000:.0f} ms", "≤ 1×", share <= 1)


def rows(folder: Path) -> Iterator[Row]:
    need_root()
    yield from cpu_bound(folder)
    yield recorder_cost(folder, "ping-pong", workload("pingpong.c"), 10**9)
    yield recorder_cost(folder, "Python", "/usr/bin/python3", Path(__file__).parent.parent / "busy_python.py", 60)
    yield from start_up(folder)
