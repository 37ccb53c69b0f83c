"""What reading JavaScript's frames costs the target and the recorder."""
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import DWELL, WORKLOADS
from measure import Row, interleave, need_root, ratio
from rows.record import recorder_cost

PROGRAM = (WORKLOADS / "node" / "check_types.js", "/usr/share/nodejs/typescript", WORKLOADS.parents[1] / "web")
CHECKS = 3  # The first is the warm-up.


def own_time(folder: Path, *command: object) -> Callable[[], float]:
    """The time that the program measures itself."""
    def measure() -> float:
        output = subprocess.check_output([*map(str, (*command, *PROGRAM, CHECKS))], text=True, cwd=folder)
        return sum(map(float, output.split()[1:]))
    return measure


def rows(folder: Path) -> Iterator[Row]:
    need_root()
    record = (DWELL, "record", "-q", "--backend", "bpf", "-o", folder / "node")
    times = interleave(9, {"alone": own_time(folder, "node"), "dwell": own_time(folder, *record, "--", "node"),
                           "own": own_time(folder, "node", "--cpu-prof")})
    cost = ratio(times, "dwell", "alone")
    yield Row("Node.js, TypeScript checking `web/`: time against no profiler", f"{cost:.3f}×",
              f"`node --cpu-prof`: {ratio(times, 'own', 'alone'):.3f}×", "≤ 1.04×", cost <= 1.04)
    yield recorder_cost(folder, "that Node.js program", "node", *PROGRAM, 10**6)
