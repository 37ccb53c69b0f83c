"""What tracing slow calls costs a program that makes only fast ones."""
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import BUILD, DWELL, workload
from measure import Row, interleave, need, need_root, ratio, ratio_text, run, within

CALLS = 1_000_000
TARGET = 1.15


def rows(folder: Path) -> Iterator[Row]:
    need_root()
    loop = (workload("slow_calls.c"), "getppid", CALLS)
    tracers: dict[str, tuple[object, ...]] = {
        "plain": (),
        "hooks": (BUILD / "empty_hooks", "sys_enter", "sys_exit", "--"),
        "dwell": (DWELL, "trace", "--duration", 5, "-o", "dwell.txt", "--"),
    }
    perf = (need("perf"), "trace", "--duration", 5, "--call-graph", "dwarf", "-o", "perf.txt", "--")

    def loop_us(tracer: tuple[object, ...]) -> float:
        return float(run(*tracer, *loop, cwd=folder).stdout)

    results = interleave(150, {name: partial(loop_us, tracer) for name, tracer in tracers.items()},
                         within(0.02, "hooks"))
    peer = interleave(3, {"plain": partial(loop_us, ()), "perf": partial(loop_us, perf)})
    yield Row("`getppid` loop under `trace --duration 5`: time against no tracer",
              f"{ratio(results, 'dwell', 'plain'):.2f}×",
              f"perf trace with stacks: {ratio(peer, 'perf', 'plain'):.0f}×")
    yield Row("The same: time against empty BPF programs on its hooks", ratio_text(results, "dwell", "hooks"),
              f"those against no tracer: {ratio(results, 'hooks', 'plain'):.2f}×", f"≤ {TARGET}×",
              ratio(results, "dwell", "hooks") <= TARGET)
