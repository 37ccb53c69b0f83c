"""What the page's tests share."""
from typing import Any

import pytest

from browser import Page
from harness import Recording

LEFT, UP, RIGHT, DOWN, ENTER, ESCAPE, TAB = "\ue012", "\ue013", "\ue014", "\ue015", "\ue007", "\ue00c", "\ue004"
STATES = ("running", "runnable", "blocked", "lost")

in_both_browsers = pytest.mark.parametrize("driver", ["chromium", "firefox"], indirect=True)


def show(driver: Any, recording: Recording, settings: str = "", options: tuple[str, ...] = ()) -> Page:
    path = recording.path.with_suffix(".html")
    recording.read("export", "-o", path, *options)
    return Page(driver, path, settings)


def with_waits_summed(totals: dict[str, float]) -> dict[str, float]:
    states = {state: totals.get(state, 0) for state in ("running", "runnable", "lost")}
    return {**states, "blocked": sum(weight for name, weight in totals.items() if name not in states)}


def by_state(page: Page) -> dict[str, float]:
    return with_waits_summed(page.totals())


def states_in(report: dict[str, Any]) -> dict[str, int]:
    return {state: sum(thread[f"{state}_ns"] for thread in report["threads"]) for state in STATES}


def reported(recording: Recording, *options: str) -> dict[str, int]:
    return states_in(recording.report(*options))
