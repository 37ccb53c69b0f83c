"""What reading parked goroutines costs the target and the recorder."""
from collections.abc import Iterator
from pathlib import Path

from go_programs import go_program
from harness import DWELL, Recording, started
from measure import Row, interleave, need, need_root, own_time, ratio, run

CROWD, LARGE_CROWD = 10_000, 100_000
HANDOVERS = 3_000_000
SECONDS = 20


def target_cost(folder: Path, program: Path) -> Iterator[Row]:
    work = (program, CROWD, HANDOVERS)
    record = (DWELL, "record", "-q", "--backend", "bpf", "-o", folder / "go")
    times = interleave(15, {"alone": own_time(*work), "dwell": own_time(*record, "--", *work),
                            "native": own_time(*record, "--no-runtimes", "--", *work)})
    cost = ratio(times, "dwell", "alone")
    yield Row(f"Go, two busy and {CROWD:,} parked goroutines: time against no profiler", f"{cost:.3f}×",
              f"with `--no-runtimes`: {ratio(times, 'native', 'alone'):.3f}×", "≤ 1.04×", cost <= 1.04)


def crowd_cost(folder: Path, program: Path) -> Iterator[Row]:
    with started(program, LARGE_CROWD) as process:
        process.stdout.readline()
        done = run(DWELL, "record", "-q", "--backend", "bpf", "-o", folder / "crowd", "-p", process.pid,
                   "--for", SECONDS)
    report = Recording(folder / "crowd").report()
    percent = 100 * done.cpu_s / done.wall_s
    says_so = any("fair sample" in note for note in report["notes"])
    yield Row(f"The recorder, on {LARGE_CROWD:,} parked goroutines", f"{percent:.1f}% of a core, {done.peak_mb:.0f} MB",
              "", "< 10%, < 200 MB, with a note", percent < 10 and done.peak_mb < 200 and says_so)
    stuck = sum(wait["mean_tasks"] for wait in report["task_waits"] if wait["call_site"] == "main.lockLedger")
    yield Row(f"Its estimate in {SECONDS} s of the 50 among them that wait for a mutex", f"{stuck:.0f}")


def rows(folder: Path) -> Iterator[Row]:
    need_root()
    program = go_program(need("go"), "go/parked.go")
    yield from target_cost(folder, program)
    yield from crowd_cost(folder, program)
