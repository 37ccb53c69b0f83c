"""The report's memory, and each export's time, for ten million samples."""
from collections.abc import Iterator
from pathlib import Path

from harness import BUILD, DWELL
from measure import Row, run

SAMPLES, THREADS = 10_000_000, 500
FORMATS = ("folded", "svg", "html", "pprof", "firefox", "speedscope", "perfetto")


def rows(folder: Path) -> Iterator[Row]:
    path = folder / "huge.data"
    run(BUILD / "make_recording", path, SAMPLES, THREADS)
    report = run(DWELL, "report", "-i", path)
    yield Row(f"`dwell report`, {SAMPLES:,} samples in {THREADS} threads",
              f"{report.peak_mb:.0f} MB, {report.wall_s:.1f} s", target="under 500 MB", met=report.peak_mb < 500)
    for name in FORMATS:
        export = run(DWELL, "export", "--format", name, "-i", path, keep_output=False)
        yield Row(f"Exporting those as `{name}`, to /dev/null", f"{export.wall_s:.1f} s, {export.peak_mb:.0f} MB",
                  target="under 20 s", met=export.wall_s < 20)
