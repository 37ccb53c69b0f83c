"""The HTML page of a large recording: its size, and how soon it draws and zooms."""
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import browser
from harness import BUILD, DWELL
from measure import Row, Skip, run

SAMPLES, THREADS = 1_000_000, 500

# From the start of loading, or from a click, until the browser has shown the frame that follows the drawing.
WATCH = """
window.times = [];
let start = 0;
addEventListener('click', event => start = event.timeStamp, true);
new MutationObserver(() => document.body.getAttribute('aria-busy') === 'false' &&
    requestAnimationFrame(() => setTimeout(() => times.push(performance.now() - start))))
  .observe(document, {subtree: true, attributeFilter: ['aria-busy']});
"""


def visit(driver: Any, path: Path) -> list[float]:
    """Milliseconds to draw, then for each of a few zooms."""
    def times_after(count: int) -> list[float]:
        times: list[float] = browser.WebDriverWait(driver, 60).until(
            lambda _: driver.execute_script("return times.length > arguments[0] && times", count))
        return times

    page = browser.Page(driver, path)
    times = times_after(0)
    for share, level in ((0.3, 5), (0.2, 7), (0.5, 1), (0.7, 4)):
        page.click(page.box(share, level))
        times = times_after(len(times))
    return times


def rows(folder: Path) -> Iterator[Row]:
    if browser.obstacle():
        raise Skip(browser.obstacle())
    path = folder / "large.html"
    run(BUILD / "make_recording", folder / "large.data", SAMPLES, THREADS)
    export_s = run(DWELL, "export", "-i", folder / "large.data", "-o", path).wall_s
    with browser.chromium() as driver:
        driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": WATCH})
        visits = [visit(driver, path) for _ in range(5)]
    size_mb, draw_s = path.stat().st_size / 1e6, statistics.median(times[0] for times in visits) / 1000
    zoom_ms = statistics.median(max(times[1:]) for times in visits)
    yield Row(f"The page of {SAMPLES:,} samples in {THREADS} threads",
              f"{size_mb:.1f} MB, made in {export_s:.1f} s", target="under 15 MB", met=size_mb < 15)
    yield Row("Opening it in headless Chromium", f"{draw_s:.2f} s", target="under 2 s", met=draw_s < 2)
    yield Row("Its slowest of four zooms", f"{zoom_ms:.0f} ms", target="under 100 ms", met=zoom_ms < 100)
