"""What restricted perf costs, beside the least that the kernel's switch records cost."""
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from backends import BACKENDS
from harness import workload
from measure import Row, Skip, interleave, need, need_root, ratio, run

ROUNDS = 50000
TARGET = 1.35


def rows(folder: Path) -> Iterator[Row]:
    need_root()
    restricted = BACKENDS["perf-user"]
    if restricted.obstacle():
        raise Skip(restricted.obstacle())
    folder.chmod(0o777)

    def ping_pong_under(*prefix: object, **options: Any) -> Callable[[], float]:
        command = (*prefix, workload("pingpong.c"), ROUNDS)
        return lambda: json.loads(run(*command, cwd=folder, **options).stdout)["total"]

    times = interleave(21, {
        "alone": ping_pong_under(),
        "dwell": ping_pong_under(*restricted.command("record", "-q", "--"), **restricted.user),
        "peer": ping_pong_under(need("perf"), "record", "-q", "--no-bpf-event", "-F", 999, "-e", "cpu-clock",
                                "--switch-events", "--"),
    })
    cost = ratio(times, "dwell", "alone")
    yield Row("Pipe ping-pong on restricted `perf`: time against no profiler", f"{cost:.2f}×",
              f"perf with switch records and no stacks: {ratio(times, 'peer', 'alone'):.2f}×", f"≤ {TARGET}×",
              cost <= TARGET)
