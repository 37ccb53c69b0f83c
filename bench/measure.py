"""What benchmark rows share: running commands, interleaving them, and the shape of a result.

A file in rows/ has a function `rows(folder: Path) -> Iterator[Row]`, and gets an empty scratch folder.
It may use tests/harness.py. Programs from tools/ are in `harness.BUILD`.
"""
import json
import math
import os
import random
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


Results = dict[str, list[float]]


def interleave(rounds: int, contenders: Mapping[str, Callable[[], float]],
               is_enough: Callable[[Results], bool] = lambda _: False) -> Results:
    """Takes each contender's measurement once a round, in a new order, so that noise reaches all alike."""
    results: Results = {name: [] for name in contenders}
    for _ in range(rounds):
        for name in random.sample(list(contenders), len(contenders)):
            results[name].append(contenders[name]())
        if is_enough(results):
            break
    return results


def ratio(results: Results, numerator: str, denominator: str) -> float:
    """The median of each round's own ratio."""
    return statistics.median(a / b for a, b in zip(results[numerator], results[denominator]))


def margin(results: Results, numerator: str, denominator: str) -> float:
    """Half the width of that median's 95% confidence interval, from the ranks of the ratios."""
    ratios = sorted(a / b for a, b in zip(results[numerator], results[denominator]))
    rank = max(math.floor(len(ratios) / 2 - 0.98 * math.sqrt(len(ratios))), 0)
    return (ratios[-1 - rank] - ratios[rank]) / 2


def within(most: float, denominator: str) -> Callable[[Results], bool]:
    """For interleave(): each contender's ratio to one of them has a margin of at most this."""
    return lambda results: len(results[denominator]) >= 21 and all(
        margin(results, name, denominator) <= most for name in results)


def ratio_text(results: Results, numerator: str, denominator: str) -> str:
    return f"{ratio(results, numerator, denominator):.2f}× ± {margin(results, numerator, denominator):.2f}"


def own_time(*command: object, **options: Any) -> Callable[[], float]:
    """The time that a workload measures itself, which leaves out the profiler's start and end."""
    return lambda: json.loads(run(*command, **options).stdout)["total"]


def slowdown(progress: Callable[[], int], *profiler: object, window_s: float = 0.1,
             settling_s: float = 0.25) -> Callable[[], float]:
    """For a target that is running already: its rate just before and after a profiler runs, against that under it.

    A shared host changes speed from one second to the next, which windows that lie so close together mostly escape.
    The profiler must start its trailing command once it has attached, and end with it. It is given time to load
    symbols and unwind tables first.
    """
    def rate() -> float:
        start_s, start = time.perf_counter(), progress()
        time.sleep(window_s)
        return (progress() - start) / (time.perf_counter() - start_s)

    def measure() -> float:
        before = rate()
        with subprocess.Popen([*map(str, profiler), "--", "sh", "-c", "echo; cat"], stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE) as process:
            assert process.stdout and process.stdout.readline()
            time.sleep(settling_s)
            under = rate()
            process.communicate()
        return (before + rate()) / 2 / under
    return measure


def cpu_seconds(pid: int) -> float:
    """Of all its threads, also those that have ended."""
    return time.clock_gettime(~pid << 3 | 2)  # As clock_getcpuclockid() makes the clock's ID.


def need(program: str) -> str:
    path = shutil.which(program)
    if not path:
        raise Skip(f"{program} is not installed")
    return path


def need_root() -> None:
    if os.geteuid() != 0:
        raise Skip("it needs root")
