"""Reading a large dwarf recording of Python, against perf script and samply."""
import os
import shutil
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import DWELL
from measure import Row, Skip, interleave, need, ratio, run

PROGRAM = Path(__file__).resolve().parent.parent / "busy_python.py"


def wall_s(*command: object) -> float:
    return run(*command, keep_output=False).wall_s


def compare(folder: Path, what: str, *options: str) -> Iterator[Row]:
    perf, data = need("perf"), folder / "perf.data"
    os.environ["PERF_BUILDID_DIR"] = str(folder / "cache")  # perf's usual build-ID cache, but not the user's.
    try:
        run(perf, "--buildid-dir", folder / "cache", "record", *options, "-o", data, "-e", "cpu-clock", "-F", 4000,
            "--call-graph", "dwarf,16384", sys.executable, PROGRAM, 5)
    except RuntimeError as refusal:
        raise Skip("perf record does not work here") from refusal

    commands = {"dwell": (DWELL, "export", "--format", "folded", "--no-inline", "-i", data),
                "perf script --no-inline": (perf, "script", "--no-inline", "-i", data)}
    if shutil.which("samply"):
        commands["samply import --save-only"] = ("samply", "import", "--save-only", "-o", folder / "out.json",
                                                 data)
    times = interleave(21, {name: partial(wall_s, *command) for name, command in commands.items()})
    work = f"{os.path.getsize(data) / 1e6:.0f} MB {what}"
    for peer, least in zip(list(commands)[1:], (20, 3)):
        speed = ratio(times, peer, "dwell")
        yield Row(f"{work}: speed", f"{speed:.1f}× ({min(times['dwell']):.3f} s)",
                  f"`{peer}` {min(times[peer]):.2f} s", f"at least {least}×", speed >= least)
    peak_mb = run(*commands["dwell"], keep_output=False).peak_mb
    yield Row(f"{work}: peak memory", f"{peak_mb:.0f} MB", target="under 100 MB", met=peak_mb < 100)


def rows(folder: Path) -> Iterator[Row]:
    yield from compare(folder, "of Python's dwarf stacks to folded stacks")
    shutil.rmtree(folder / "cache")
    yield from compare(folder, "that were recorded with `-N`", "-N")
