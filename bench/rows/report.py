"""How long `dwell report` takes on a large recording."""
import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import BUILD, DWELL
from measure import Row, interleave, run

SAMPLES, THREADS = 1_000_000, 500


def report_s(path: Path, view: str) -> float:
    return run(DWELL, "report", "-i", path, "--view", view).wall_s


def rows(folder: Path) -> Iterator[Row]:
    path = folder / "large.data"
    run(BUILD / "make_recording", path, SAMPLES, THREADS)
    seconds = interleave(5, {view: partial(report_s, path, view) for view in ("wall", "blame")})
    wall_s, blame_s = (statistics.median(seconds[view]) for view in ("wall", "blame"))
    yield Row(f"`dwell report`, {SAMPLES:,} samples in {THREADS} threads", f"{wall_s:.2f} s",
              target="under 1 s", met=wall_s < 1)
    yield Row("The same with `--view blame`", f"{blame_s:.2f} s")
