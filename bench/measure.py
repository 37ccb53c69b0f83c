"""What benchmark rows share: running commands, interleaving them, and the shape of a result.

A file in rows/ has a function `rows(folder: Path) -> Iterator[Row]`, and gets an empty scratch folder.
It may use tests/harness.py. Programs from tools/ are in `harness.BUILD`.
"""
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Row:
    """One line of the table in docs/performance.md."""

    measure: str  # The work, and what the figure is of.
    figure: str  # dwell's, with its unit.
    peer: str = ""  # The peer's name and figure.
    target: str = ""
    met: bool = True


class Skip(Exception):
    """Raised, with the reason, by a row that cannot run here."""


@dataclass(frozen=True)
class Run:
    wall_s: float
    cpu_s: float  # With that of the children that it waited for.
    peak_mb: float
    stdout: str
    stderr: str


def run(*command: object, keep_output: bool = True, **options: Any) -> Run:
    """Runs a command that must succeed. Without `keep_output`, standard output goes to /dev/null."""
    with tempfile.TemporaryFile("w+", errors="replace") as out, tempfile.TemporaryFile("w+", errors="replace") as err:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=out if keep_output else subprocess.DEVNULL,
                                   stderr=err, **options)
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if process.returncode:
            raise RuntimeError(f"{command} exited with {process.returncode}: {err.read()}")
        return Run(wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000, out.read(), err.read())


def interleave(rounds: int, contenders: Mapping[str, Callable[[], float]]) -> dict[str, list[float]]:
    """Takes each contender's measurement once a round, so that drifting noise reaches all alike."""
    results: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, measure in contenders.items():
            results[name].append(measure())
    return results


def ratio(results: Mapping[str, list[float]], numerator: str, denominator: str) -> float:
    """The median of each round's own ratio."""
    return statistics.median(a / b for a, b in zip(results[numerator], results[denominator]))


def need(program: str) -> str:
    path = shutil.which(program)
    if not path:
        raise Skip(f"{program} is not installed")
    return path


def need_root() -> None:
    if os.geteuid() != 0:
        raise Skip("it needs root")
