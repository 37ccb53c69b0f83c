"""What reading Ruby's and PHP's frames costs the target."""
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import DWELL
from measure import Row, interleave, need_root, ratio

HERE = Path(__file__).parent.parent
# Each works for about a second.
PROGRAMS = {"Ruby, one busy and 64 sleeping threads": ("/usr/bin/ruby", HERE / "deep_ruby.rb", 15_000_000),
            "PHP": ("/usr/bin/php", "-n", HERE / "deep_php.php", 80_000_000)}


def own_time(*command: object) -> Callable[[], float]:
    return lambda: float(subprocess.check_output(list(map(str, command))))


def rows(folder: Path) -> Iterator[Row]:
    need_root()
    record = (DWELL, "record", "-q", "--backend", "bpf", "-o", folder / "recording", "--")
    for name, program in PROGRAMS.items():
        cost = ratio(interleave(15, {"alone": own_time(*program), "dwell": own_time(*record, *program)}),
                     "dwell", "alone")
        yield Row(f"{name}, 50 frames deep: time against no profiler", f"{cost:.3f}×", "", "≤ 1.04×", cost <= 1.04)
