"""What reading Java's frames costs the target and the recorder."""
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import DWELL
from measure import Row, interleave, need, need_root, ratio
from rows.record import perf, recorder_cost

STEPS = 60_000_000


def own_time(*command: object) -> Callable[[], float]:
    """The time that the program measures itself, for a step."""
    return lambda: float(subprocess.check_output([*map(str, command), str(STEPS)], stderr=subprocess.DEVNULL))


def rows(folder: Path) -> Iterator[Row]:
    need_root()
    subprocess.run([need("javac"), "-d", folder, Path(__file__).parent.parent / "DeepJava.java"], check=True)
    program = (need("java"), "-Xms256m", "-Xmx256m", "-XX:+AlwaysPreTouch", "-cp", folder, "DeepJava")
    record = (DWELL, "record", "-q", "--backend", "bpf", "-o", folder / "java", "--")
    peer = perf(folder, "-F", "999", "--call-graph", "dwarf")
    times = interleave(13, {"alone": own_time(*program), "dwell": own_time(*record, *program),
                            "peer": own_time(*peer, *program)})
    cost = ratio(times, "dwell", "alone")
    yield Row("Java, one busy and 64 sleeping threads, 50 frames deep: time against no profiler", f"{cost:.3f}×",
              f"`perf record --call-graph dwarf`, without Java's frames: {ratio(times, 'peer', 'alone'):.3f}×",
              "≤ 1.04×", cost <= 1.04)
    yield recorder_cost(folder, "that Java program", *program, 10**12)
