"""What reading JavaScript's frames costs the target and the recorder."""
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import DWELL, WORKLOADS
from measure import Row, interleave, need_root, ratio
from rows.record import recorder_cost

TYPESCRIPT = (WORKLOADS / "node" / "check_types.js", "/usr/share/nodejs/typescript", WORKLOADS.parents[1] / "web")
DEEP = (Path(__file__).parent.parent / "deep_node.js",)
ROUNDS = 3  # The first is the warm-up.


def own_time(folder: Path, *command: object) -> Callable[[], float]:
    """The time that the program measures itself."""
    def measure() -> float:
        output = subprocess.check_output([*map(str, (*command, ROUNDS))], text=True, cwd=folder)
        return sum(map(float, output.split()[1:]))
    return measure


def rows(folder: Path) -> Iterator[Row]:
    need_root()
    record = (DWELL, "record", "-q", "--backend", "bpf", "-o", folder / "node", "--")
    for name, program in {"one busy thread, 50 frames deep": DEEP, "TypeScript checking `web/`": TYPESCRIPT}.items():
        times = interleave(11, {"alone": own_time(folder, "node", *program),
                                "dwell": own_time(folder, *record, "node", *program),
                                "own": own_time(folder, "node", "--cpu-prof", *program)})
        cost = ratio(times, "dwell", "alone")
        yield Row(f"Node.js, {name}: time against no profiler", f"{cost:.3f}×",
                  f"`node --cpu-prof`: {ratio(times, 'own', 'alone'):.3f}×", "≤ 1.04×", cost <= 1.04)
    yield recorder_cost(folder, "TypeScript", "node", *TYPESCRIPT, 10**6)
