"""How often `dwell diff --fail-above 10` fails a run that is unchanged, and one that is 20% slower."""
import itertools
import statistics
from collections.abc import Iterator
from pathlib import Path

from harness import DWELL, dwell, workload
from measure import Row, need_root, run

PYTHON = ("/usr/bin/python3", Path(__file__).parent.parent / "four_threads.py")
RUNS = 8  # Of each program, which makes 56 ordered pairs.
SLOWDOWNS = {"new-function": "a new function", "one-function": "more work in one function",
             "everywhere": "more work in every function"}
Pair = tuple[Path, Path]


def failing(pairs: list[Pair], *options: object) -> list[Pair]:
    statuses = [dwell("diff", "--fail-above", 10, *options, *pair, status=None).returncode for pair in pairs]
    assert set(statuses) <= {0, 3}
    return [pair for pair, status in zip(pairs, statuses) if status]


def rows(folder: Path) -> Iterator[Row]:
    need_root()
    unchanged = {"python": PYTHON, "lock_hog": (workload("lock_hog.c"),),
                 "short_holds": (workload("short_holds.c"), 4), "pingpong": (workload("pingpong.c"), 150000)}
    programs = {**unchanged, **{name: (*PYTHON, name) for name in SLOWDOWNS}}
    files = {name: [folder / f"{name}.{number}" for number in range(RUNS)] for name in programs}
    seconds = {files[name][number]: run(DWELL, "record", "-o", files[name][number], "--", *programs[name]).wall_s
               for number, name in itertools.product(range(RUNS), programs)}

    def slowdowns(pairs: list[Pair]) -> list[float]:
        return [seconds[new] / seconds[old] for old, new in pairs]

    pairs = [(old, new) for name in unchanged for old, new in itertools.permutations(files[name], 2)]
    failed = failing(pairs)
    remark = f", each at least {min(slowdowns(failed)):.2f}× as long" if failed else ""
    yield Row(f"Unchanged runs of four threaded programs, up to {max(slowdowns(pairs)):.2f}× as long: pairs that fail",
              f"{len(failed)} of {len(pairs)}{remark}; {len(failing(pairs, '--noise', 10))} with `--noise 10`",
              target="none", met=not failed)
    for name, text in SLOWDOWNS.items():
        pairs = list(zip(files["python"], files[name]))
        failed = failing(pairs)
        yield Row(f"Python with {text}, {statistics.median(slowdowns(pairs)):.2f}× as long: pairs that fail",
                  f"{len(failed)} of {len(pairs)}; {len(failing(pairs, '--noise', 10))} with `--noise 10`",
                  target="all", met=failed == pairs)
