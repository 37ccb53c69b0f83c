"""What tracing slow calls costs a program that makes only fast ones."""
from harness import DWELL, workload
from measure import Row, interleave, need, need_root, ratio, run

CALLS = 3_000_000
TARGET = 1.45


def rows(folder):
    need_root()
    loop = (workload("slow_calls.c"), "getppid", CALLS)
    tracers = {
        "plain": (),
        "dwell": (DWELL, "trace", "--duration", 5, "-o", folder / "dwell.txt", "--"),
        "perf": (need("perf"), "trace", "--duration", 5, "--call-graph", "dwarf", "-o", folder / "perf.txt", "--"),
    }
    results = interleave(5, {name: lambda prefix=prefix: float(run(*prefix, *loop, cwd=folder).stdout)
                             for name, prefix in tracers.items()})
    cost = ratio(results, "dwell", "plain")
    yield Row("`getppid` loop under `trace --duration 5`: time against no tracer", f"{cost:.2f}×",
              f"perf trace with stacks: {ratio(results, 'perf', 'plain'):.1f}×", f"{TARGET}×", cost <= TARGET)
