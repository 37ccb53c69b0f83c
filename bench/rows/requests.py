"""What --requests adds to each request, over a recording without it."""
import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import DWELL, workload
from measure import Row, interleave, need_root, run

REQUESTS = 300_000
SERVING, CALLING = 0, 1  # The workload's two figures.
CASES = [("A request on an accepted socket", "socket", "--requests", SERVING, 1),
         ("A call that the target makes to another server", "socket", "--requests", CALLING, None),
         ("A call of a frequent function", "function", "--requests=handle", SERVING, 3)]


def rows(folder: Path) -> Iterator[Row]:
    need_root()

    def request_us(kind: str, side: int, *options: str) -> float:
        recorded = run(DWELL, "record", "-q", *options, "--", workload("requests/rapid.c"), kind, REQUESTS, cwd=folder)
        return float(recorded.stdout.split()[side]) / 1000

    for title, kind, option, side, target_us in CASES:
        results = interleave(7, {"with": partial(request_us, kind, side, option),
                                 "without": partial(request_us, kind, side)})
        added_us = statistics.median(a - b for a, b in zip(results["with"], results["without"]))
        yield Row(f"{title}: CPU time that `{option}` adds", f"{added_us:.2f} µs",
                  f"without it: {statistics.median(results['without']):.2f} µs",
                  f"{target_us} µs" if target_us else "", not target_us or added_us <= target_us)
