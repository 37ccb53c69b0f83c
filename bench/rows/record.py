"""What recording costs the target, and what the recorder itself takes."""
import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import BUILD, DWELL, started, workload
from measure import Row, interleave, need, need_root, ratio, run

PING_PONG_ROUNDS = 150000
PERF_WITH_WAIT_STACKS = ("-e", "cpu-clock/freq=999/", "-e", "context-switches/period=1/", "--switch-events",
                         "--call-graph", "dwarf")


def own_time(*command: object) -> Callable[[], float]:
    """The time that the workload measures itself, which leaves out the profiler's start and end."""
    return lambda: json.loads(run(*command).stdout)["total"]


def recorder(folder: Path, backend: str) -> tuple[object, ...]:
    return DWELL, "record", "-q", "--backend", backend, "-o", folder / backend, "--"


def perf(folder: Path, *options: str) -> tuple[object, ...]:
    return need("perf"), "record", "-q", "--no-bpf-event", "-o", folder / "perf.data", *options, "--"


def ping_pong(folder: Path) -> Iterator[Row]:
    work = (workload("pingpong.c"), PING_PONG_ROUNDS)
    targets = {"bpf": 1.10, "perf": 1.35, "poll": 1.10}
    contenders = {backend: own_time(*recorder(folder, backend), *work) for backend in targets}
    hooks = own_time(BUILD / "empty_hooks", "sched_switch", "sched_waking", "sched_exit_tp", "--", *work)
    times = interleave(21, {"alone": own_time(*work), "hooks": hooks, **contenders})
    under_perf = own_time(*perf(folder, *PERF_WITH_WAIT_STACKS), *work)
    peer_times = interleave(3, {"alone": own_time(*work), "peer": under_perf})
    peer = f"perf with wait stacks: {ratio(peer_times, 'peer', 'alone'):.2f}×"
    for backend, target in targets.items():
        cost = ratio(times, backend, "alone")
        yield Row(f"Pipe ping-pong on `{backend}`: time against no profiler", f"{cost:.2f}×", peer,
                  f"≤ {target:.2f}×", cost <= target)
    yield Row("The same on `bpf`: time against empty BPF programs on its hooks", f"{ratio(times, 'bpf', 'hooks'):.2f}×",
              f"those against no profiler: {ratio(times, 'hooks', 'alone'):.2f}×")
    ours, theirs = (folder / "bpf").stat().st_size, (folder / "perf.data").stat().st_size
    yield Row("Its file, on `bpf`", f"{ours / 1e3:.0f} kB, {theirs / ours:,.0f}× smaller",
              f"perf: {theirs / 1e6:,.0f} MB", "≥ 1,000× smaller", theirs >= 1000 * ours)


def cpu_bound(folder: Path) -> Iterator[Row]:
    work = (workload("crunch.c"), 120000)
    times = interleave(15, {"alone": own_time(*work), "dwell": own_time(*recorder(folder, "bpf"), *work),
                            "peer": own_time(*perf(folder, "-F", "999", "--call-graph", "dwarf"), *work)})
    cost = ratio(times, "dwell", "alone")
    yield Row("A CPU-bound program: time against no profiler", f"{cost:.3f}×",
              f"perf with dwarf stacks: {ratio(times, 'peer', 'alone'):.3f}×", "≤ 1.02×", cost <= 1.02)


def cpu_seconds(pid: int) -> float:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def recorder_cost(folder: Path, name: str, *work: object) -> Row:
    with started(*work) as target, subprocess.Popen([DWELL, "record", "-q", "-o", str(folder / "cost"), "-p",
                                                     str(target.pid)]) as dwell:
        time.sleep(1)
        before = cpu_seconds(dwell.pid), time.monotonic()
        time.sleep(4)
        share = (cpu_seconds(dwell.pid) - before[0]) / (time.monotonic() - before[1])
        target.kill()
        peak_mb = os.wait4(dwell.pid, 0)[2].ru_maxrss / 1000
    return Row(f"The recorder, with one CPU busy in {name}", f"{share:.1%} of a core, {peak_mb:.0f} MB", "",
               "≤ 5%, ≤ 100 MB", share <= 0.05 and peak_mb <= 100)


def start_up(folder: Path) -> Iterator[Row]:
    times = interleave(15, {"dwell": lambda: run(DWELL, "record", "-o", folder / "true", "--", "true").wall_s,
                            "peer": lambda: run(*perf(folder, "-g"), "true").wall_s})
    share = ratio(times, "dwell", "peer")
    yield Row("`dwell record -- true`", f"{min(times['dwell']) * 1000:.0f} ms, {share:.2f}× perf's",
              f"`perf record --no-bpf-event -g true`: {min(times['peer']) * 1000:.0f} ms", "≤ 1×", share <= 1)


def rows(folder: Path) -> Iterator[Row]:
    need_root()
    yield from ping_pong(folder)
    yield from cpu_bound(folder)
    yield recorder_cost(folder, "ping-pong", workload("pingpong.c"), 10**9)
    yield recorder_cost(folder, "Python", "/usr/bin/python3", Path(__file__).parent.parent / "busy_python.py", 60)
    yield from start_up(folder)
