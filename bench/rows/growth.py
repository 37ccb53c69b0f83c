"""Time and memory at ten times the duration, threads, distinct stacks and file size."""
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import BUILD, DWELL, started, workload
from measure import Row, Run, need_root, run

# Sorting takes n log n, and large tables fall out of the caches.
ALLOWANCE = 1.25


def growth(name: str, measure: Callable[[int], Run]) -> Row:
    small = min((measure(1) for _ in range(2)), key=lambda done: done.cpu_s)
    large = measure(10)
    time, memory = large.cpu_s / small.cpu_s, large.peak_mb / small.peak_mb
    return Row(name, f"CPU time {time:.1f}× ({large.cpu_s:.2f} s), memory {memory:.1f}× ({large.peak_mb:.0f} MB)", "",
               "about 10× at most", max(time, memory) <= 10 * ALLOWANCE)


def attach(path: Path, seconds: int, *work: object, ready: bool = False) -> Run:
    with started(*work) as target:
        if ready:
            target.stdout.readline()
        return run(DWELL, "record", "-q", "-o", path, "--for", seconds, "-p", target.pid)


def rows(folder: Path) -> Iterator[Row]:
    need_root()
    path, python = folder / "data", ("/usr/bin/python3", Path(__file__).parent.parent / "busy_python.py", 60)

    def report_distinct(scale: int) -> Run:
        run(DWELL, "record", "-q", "-o", path, "-F", 4000, "--", workload("branching.c"), scale)
        return run(DWELL, "report", "-i", path)

    def report_large(scale: int) -> Run:
        run(BUILD / "make_recording", path, scale * 500000, 500)
        return run(DWELL, "report", "-i", path)

    yield growth("Recording Python for 2 s and 20 s", lambda scale: attach(path, 2 * scale, *python))
    yield growth("Recording 1,000 and 10,000 threads that wake every second",
                 lambda scale: attach(path, 3, workload("crowd.c"), 1000 * scale, 1000000, ready=True))
    yield growth("Reporting 4,000 and 40,000 distinct stacks", report_distinct)
    yield growth("Reporting 0.5 and 5 million samples", report_large)
