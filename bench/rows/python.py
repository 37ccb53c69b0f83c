"""What reading Python's frames costs the target and the recorder."""
import json
import shutil
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import DWELL
from measure import Row, interleave, need_root, ratio
from rows.record import recorder_cost

PROGRAM = ("/usr/bin/python3", Path(__file__).parent.parent / "deep_python.py")
STEPS = 8_000_000
PAUSING_SHARE = 20  # A profiler that pauses its target gets this much less work, to finish at all.


def own_time(*command: object, steps: int = STEPS) -> Callable[[], float]:
    """The time that the program measures itself, for a step. py-spy's exit status says nothing of it."""
    def measure() -> float:
        done = subprocess.run([*map(str, command), *map(str, PROGRAM), str(steps)], capture_output=True, text=True)
        return float(json.loads(next(line for line in done.stdout.splitlines() if "total" in line))["total"]) / steps
    return measure


def py_spy_costs(folder: Path) -> str:
    program = shutil.which("py-spy")
    if not program:
        return "py-spy is not installed"
    record = (program, "record", "--rate", 999, "--idle", "--format", "raw", "-o", folder / "py-spy")
    times = interleave(3, {"alone": own_time(), "nonblocking": own_time(*record, "--nonblocking", "--"),
                           "native": own_time(*record, "--native", "--", steps=STEPS // PAUSING_SHARE)})
    return (f"py-spy `--native`: {ratio(times, 'native', 'alone'):.0f}×; "
            f"`--nonblocking`, without C frames: {ratio(times, 'nonblocking', 'alone'):.3f}×")


def rows(folder: Path) -> Iterator[Row]:
    need_root()
    record = (DWELL, "record", "-q", "--backend", "bpf", "-o", folder / "python")
    times = interleave(15, {"alone": own_time(), "dwell": own_time(*record, "--"),
                            "native": own_time(*record, "--no-runtimes", "--")})
    cost = ratio(times, "dwell", "alone")
    yield Row("Python, one busy and 64 sleeping threads, 50 frames deep: time against no profiler", f"{cost:.3f}×",
              py_spy_costs(folder), "≤ 1.04×", cost <= 1.04)
    yield Row("The same with `--no-runtimes`", f"{ratio(times, 'native', 'alone'):.3f}×")
    yield recorder_cost(folder, "that Python program", *PROGRAM, 10**10)
