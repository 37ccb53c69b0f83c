"""What --requests adds to each request, over a recording without it."""
import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import DWELL, workload
from measure import Row, interleave, need_root, run

REQUESTS = 500_000
CASES = [("socket", "--requests", "A request on a socket, with its client's write and read", 1.0),
         ("function", "--requests=handle", "A call of a function", 3.0)]


def rows(folder: Path) -> Iterator[Row]:
    need_root()

    def request_us(kind: str, *options: str) -> float:
        recorded = run(DWELL, "record", "-q", *options, "--", workload("requests/rapid.c"), kind, REQUESTS, cwd=folder)
        return float(recorded.stdout) / 1000

    for kind, option, title, target_us in CASES:
        results = interleave(9, {"with": partial(request_us, kind, option), "without": partial(request_us, kind)})
        added_us = statistics.median(a - b for a, b in zip(results["with"], results["without"]))
        yield Row(f"{title}: CPU time that `{option}` adds", f"{added_us:.2f} µs",
                  f"the request without it: {statistics.median(results['without']):.2f} µs", f"{target_us:.0f} µs",
                  added_us <= target_us)
