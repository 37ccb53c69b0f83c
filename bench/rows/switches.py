"""What each back end adds to a context switch, beside the least that the kernel's own hooks add."""
from collections.abc import Iterator
from pathlib import Path

from backends import BACKENDS
from harness import BUILD, DWELL, started, workload
from measure import Row, interleave, need_root, own_time, ratio, ratio_text, run, slowdown, within
from rows.record import perf

ROUND_TRIPS = 100_000
PERF_WITH_SWITCHES = ("-F", "999", "-e", "cpu-clock", "--switch-events")
PERF_WITH_WAIT_STACKS = ("-e", "cpu-clock/freq=999/", "-e", "context-switches/period=1/", "--switch-events",
                         "--call-graph", "dwarf")


def bpf_rows(folder: Path) -> Iterator[Row]:
    record = (DWELL, "record", "-q", "--backend", "bpf", "-o", folder / "bpf")
    hooks = (BUILD / "empty_hooks", "sched_switch", "sched_exit_tp")
    with started(workload("pingpong.c"), 10**12) as target, started("sleep", "infinity") as other:
        def switches() -> int:
            return int(Path(f"/proc/{target.pid}/schedstat").read_text().split()[2])

        times = interleave(150, {
            "alone": lambda: 1,
            "wakers": slowdown(switches, *record, "-p", target.pid),
            "none": slowdown(switches, *record, "-p", target.pid, "--no-wakers"),
            "bystander": slowdown(switches, *record, "-p", other.pid),
            "two": slowdown(switches, *hooks),
            "three": slowdown(switches, *hooks, "sched_waking"),
        }, within(0.02, "alone"))
    for name, what, floor, target in [("wakers", "on `bpf`", "three", 1.10),
                                      ("none", "on `bpf` with `--no-wakers`", "two", 1.05),
                                      ("bystander", "while `bpf` records another process", "three", 1.05)]:
        yield Row(f"Ping-pong {what}: time against no profiler", ratio_text(times, name, "alone"),
                  f"{floor} empty hooks: {ratio_text(times, floor, 'alone')}", f"≤ {target:.2f}×",
                  ratio(times, name, "alone") <= target)


def other_rows(folder: Path, work: tuple[object, ...]) -> Iterator[Row]:
    names = [name for name in ("perf", "perf-user", "poll") if not BACKENDS[name].obstacle()]
    contenders = {name: own_time(*BACKENDS[name].command("record", "-q", "-o", folder / name, "--"), *work,
                                 **BACKENDS[name].user) for name in names}
    floor = own_time(*perf(folder, *PERF_WITH_SWITCHES), *work)
    times = interleave(150, {"alone": own_time(*work), "floor": floor, **contenders}, within(0.02, "floor"))
    for name, what in [("perf", "`perf`"), ("perf-user", "restricted `perf`")]:
        if name in names:
            yield Row(f"On {what}: time against perf with switch records and no stacks",
                      ratio_text(times, name, "floor"),
                      f"that against no profiler: {ratio_text(times, 'floor', 'alone')}",
                      "≤ 1.15×", ratio(times, name, "floor") <= 1.15)
    yield Row("On `poll`: time against no profiler", ratio_text(times, "poll", "alone"), "", "≤ 1.10×",
              ratio(times, "poll", "alone") <= 1.10)


def rows(folder: Path) -> Iterator[Row]:
    need_root()
    work = (workload("pingpong.c"), ROUND_TRIPS)
    yield from bpf_rows(folder)
    yield from other_rows(folder, work)
    times = interleave(3, {"alone": own_time(*work), "peer": own_time(*perf(folder, *PERF_WITH_WAIT_STACKS), *work)})
    run(DWELL, "record", "-o", folder / "bpf", "--", *work)
    ours, theirs = (folder / "bpf").stat().st_size, (folder / "perf.data").stat().st_size
    yield Row("Its file, on `bpf`", f"{ours / 1e3:.0f} kB, {theirs / ours:,.0f}× smaller",
              f"perf with wait stacks: {theirs / 1e6:,.0f} MB, and {ratio(times, 'peer', 'alone'):.1f}× the time",
              "≥ 1,000× smaller", theirs >= 1000 * ours)
