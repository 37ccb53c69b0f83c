"""The flight recorder on a lightly loaded server with three stalls. SOAK_SECONDS shortens the run."""
import time
from collections.abc import Iterator
from pathlib import Path

from backends import BACKENDS
from flights import CAUSES, flight, flight_files, names_cause
from measure import Row, need_root
from rows.soak import SECONDS, resident_mb


def rows(folder: Path) -> Iterator[Row]:
    need_root()
    stalls = [(kind, SECONDS * (i + 1) / 4) for i, kind in enumerate(CAUSES)]
    sizes_mb = []
    with flight(BACKENDS["bpf"], folder, ("--last", "10s", "--trigger", "request:400ms,wait:400ms"), SECONDS + 2,
                stalls) as recorder:
        for _ in range(10):
            time.sleep(SECONDS / 10)
            sizes_mb.append(resident_mb(recorder.pid))
        recorder.communicate()
    files = flight_files(folder)
    named = sum(names_cause(file, kind) for file, kind in zip(files, CAUSES))
    yield Row(f"{SECONDS} s of a server with three planted stalls, under `--last 10s`",
              f"{len(files)} files, {named} with the planted cause; {sizes_mb[0]:.0f} MB at {SECONDS // 10} s, "
              f"{sizes_mb[-1]:.0f} MB at the end, {max(sizes_mb):.0f} MB at most", "",
              "3 files with their causes; level within 10%",
              len(files) == named == len(CAUSES) and sizes_mb[-1] <= 1.1 * sizes_mb[0])
