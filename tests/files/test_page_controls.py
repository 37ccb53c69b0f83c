"""The page's controls keep their promises: filters, search, Back, the keyboard, contrast and narrow windows."""
import json
import re
from pathlib import Path
from typing import Any

import pytest

from browser import BOX_PX, ROW_PX, Page
from harness import dwell
from pages import DOWN, ENTER, ESCAPE, TAB, by_state, in_both_browsers, reported, show
from stories import BUILD_STORY, MS, SERVER, sketch

Colour = list[int]


def pixel(page: Page, canvas: str, x: int, y: int) -> Colour:
    """As it shows over the page's background."""
    *colour, alpha = page.driver.execute_script(
        "return [...document.querySelector(arguments[0]).getContext('2d').getImageData(...arguments[1], 1, 1).data]",
        canvas, [x, y])
    return [round(own * alpha / 255 + under * (1 - alpha / 255)) for own, under in zip(colour, styled(page, "page"))]


def styled(page: Page, name: str) -> Colour:
    digits = page.driver.execute_script(
        "return getComputedStyle(document.documentElement).getPropertyValue(arguments[0]).trim().slice(1)", f"--{name}")
    return list(bytes.fromhex(digits if len(digits) == 6 else re.sub("(.)", r"\1\1", digits)))


def contrast(*colours: Colour) -> float:
    """As WCAG 2 defines it."""
    def luminance(colour: Colour) -> float:
        return sum(weight * (byte / 3294.6 if byte <= 10 else ((byte / 255 + 0.055) / 1.055) ** 2.4)
                   for weight, byte in zip((0.2126, 0.7152, 0.0722), colour))
    darker, lighter = sorted(map(luminance, colours))
    return (lighter + 0.05) / (darker + 0.05)


def test_the_total_follows_filters_on_the_functions_tab(driver: Any, folder: Path) -> None:
    page = show(driver, sketch(folder, SERVER))
    page.choose("#tabs button", "Functions")
    page.choose(".thread", "writer")
    assert page.text("#status") == "Picked threads: 100 ms"
    page.choose("#states button", "disk")
    assert page.text("#status") == "Picked threads: 60.0 ms"
    page.choose("#tabs button", "Flame")
    assert page.text("#status") == "Picked threads: 60.0 ms, 100%"


def test_shift_takes_children_that_have_no_row(driver: Any, folder: Path) -> None:
    recording = sketch(folder, BUILD_STORY)
    page = show(driver, recording, f"idle=1&range={600 * MS}_{700 * MS}")
    assert page.texts(".thread span:last-child") == ["10", "13"]
    page.choose(".thread", "make", shift=True)
    page.choose("#filters button", "0.6")
    assert page.text("#filters").startswith("4 threads") and by_state(page) == reported(recording)


@in_both_browsers
def test_the_keyboard_reaches_a_boxs_split_and_slow_calls(driver: Any, folder: Path) -> None:
    page = show(driver, sketch(folder, SERVER), "threads=1")
    page.press("#flame", DOWN)
    assert page.text("#status") == ("writer: 100 ms, 100%; running 58.0 ms, 58.0%; disk 40.0 ms, 40.0%; "
                                    "lost 2.00 ms, 2.0%")
    page.press("#tabs button", TAB, TAB, TAB)
    assert page.focused() == "Slow calls"
    page.press("#tabs button:focus", ENTER)
    page.press("#list td button", ENTER)
    assert "fdatasync(3</data/log>) = 0, in 42.0 ms" in page.text("#panel")


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_the_cursor_and_the_callers_labels_have_contrast(driver: Any, folder: Path, theme: str) -> None:
    page = show(driver, sketch(folder, SERVER), f"theme={theme}&threads=0")
    page.press("#flame", DOWN)
    outer, inner, box = (pixel(page, "#flame-canvas", 900, BOX_PX + depth) for depth in (0, 2, 8))
    assert contrast(outer, styled(page, "page")) >= 3 and max(contrast(outer, box), contrast(inner, box)) >= 3
    page.press("#flame", DOWN, DOWN, ENTER)
    assert "Zoomed to serve" in page.text("#filters")
    assert contrast(pixel(page, "#flame-canvas", 900, BOX_PX + 8), styled(page, "on-box")) >= 4.5


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_every_state_has_a_colour_that_labels_show_on(driver: Any, folder: Path, theme: str) -> None:
    page = show(driver, sketch(folder, SERVER), f"theme={theme}")
    names = driver.execute_script("""
        const packed = Uint8Array.from(atob(document.getElementById('part-meta').textContent), c => c.charCodeAt(0));
        return new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream('gzip'))).json()
          .then(meta => meta.categories.map(({name}) => name.toLowerCase().replaceAll(' ', '-')))""")
    colours = [styled(page, name) for name in names]
    assert "gil" in names and all(colours) and min(contrast(each, styled(page, "on-box")) for each in colours) >= 4.5


def test_idle_waits_and_their_calls_are_faint_in_the_timeline_until_ticked(driver: Any, folder: Path) -> None:
    page = show(driver, sketch(folder, SERVER + "3 call 0 100 start;libc.so.6:pthread_cond_wait call=futex"))
    for wait, mark in (("idle", "page"), ("lock", "dim")):
        assert pixel(page, "#bars", 300, 2 * ROW_PX + 8) == styled(page, wait)
        assert pixel(page, "#bars", 300, 3 * ROW_PX - 2) == styled(page, mark)
        page.choose("#idle")


@in_both_browsers
def test_back_undoes_a_search_in_one_step(driver: Any, folder: Path) -> None:
    page = show(driver, sketch(folder, SERVER))
    page.press("#search", "parse")
    assert page.text("#matched") == "10.0% matched, 20.0 ms"
    page.back()
    assert page.text("#title") == "server" and not page.text("#matched")
    assert driver.execute_script("return document.getElementById('search').value") == ""


@pytest.mark.parametrize("settings, hint, matched", [
    ("search=cond_wait", "Only in idle waits, as of spare (3)", "33.3% matched, 100 ms"),
    ("search=tidy&threads=0", "Only outside the filters, as in writer (2)", "16.5% matched, 33.0 ms"),
    ("search=io_schedule", "Only in kernel frames", "20.0% matched, 40.0 ms"),
])
def test_a_search_says_where_its_hidden_matches_are(driver: Any, folder: Path, settings: str, hint: str,
                                                    matched: str) -> None:
    page = show(driver, sketch(folder, SERVER), settings)
    assert page.text("#matched") == hint
    page.choose("#matched button")
    assert page.text("#matched") == matched
    page.go_to(search="nowhere")
    assert page.text("#matched") == "No match"


def test_a_state_that_is_shown_alone_stays_alone(driver: Any, folder: Path) -> None:
    page = show(driver, sketch(folder, SERVER), f"range={30 * MS}_{60 * MS}")
    page.choose("#states button", "lock", shift=True)
    page.choose("#filters button", "0.03")
    assert page.totals(only_shown=True) == {"lock": 50 * MS} and page.text("#status").endswith(": 50.0 ms, 100%")
    page.choose("#views button", "Blame")
    assert page.totals(only_shown=True) == {"lock": 0} and page.text("#filters") == "Only lock ✕"
    page.press("#event", "page-faults")
    assert page.text("#status") == "All threads: 400, 100%"
    page.choose("#views button", "Wall")
    assert page.totals(only_shown=True) == {"lock": 50 * MS}


def test_a_row_of_a_diff_leads_to_its_own_figure(driver: Any, folder: Path) -> None:
    old = sketch(folder, "1 thread a\n1 run 0 100 main;load count=100\n1 run 100 200 main;load;parse count=100", "old")
    new = sketch(folder, """1 thread a\n1 run 0 300 main;load count=300\n1 run 300 900 main;load;parse count=600
        1 wait 900 1000 main;load call=nanosleep""", "new")
    dwell("diff", old.path, new.path, "-o", folder / "diff.html")
    changes = json.loads(dwell("diff", "--json", old.path, new.path).stdout)["changes"]
    page = Page(driver, folder / "diff.html")
    assert [change["delta"] for change in changes] == [500 * MS, 200 * MS, 100 * MS]
    for row, change in enumerate(changes, 1):
        page.choose(f"#changes tr:nth-child({row}) button")
        assert page.text("#status").startswith(f"{change['stack'][0]}: +{change['delta'] // MS} ms (")
    page.choose("#help summary")
    assert "Changes" in page.find("#help").text and "Timeline" not in page.find("#help").text


@in_both_browsers
def test_a_file_that_is_cut_short_says_so(driver: Any, folder: Path) -> None:
    whole = sketch(folder, SERVER).read("export", "--format", "html")
    for length in (whole.index('id="part-') + 50, whole.index('id="part-meta'), len(whole) - 2000):
        (folder / f"{length}.html").write_text(whole[:length])
        driver.get((folder / f"{length}.html").as_uri())
        assert "cut short" in driver.execute_script("return document.getElementById('title').textContent")


@in_both_browsers
def test_escape_closes_the_panel_and_the_focus_goes_back(driver: Any, folder: Path) -> None:
    page = show(driver, sketch(folder, SERVER), "tab=functions")
    for closer, key in (("#list button:focus", ESCAPE), ("#panel td button", ESCAPE), ("#panel .close", ENTER)):
        page.press("#list tbody tr:nth-child(2) button", ENTER)
        assert page.text("#panel h2") == "fdatasync"
        page.press(closer, key)
        assert not page.texts("#panel h2") and page.focused() == "fdatasync"


def test_the_function_column_stays_in_a_narrow_window(driver: Any, folder: Path) -> None:
    page = show(driver, sketch(folder, SERVER), "tab=functions")
    driver.execute_script("document.body.style.width = '700px'")
    for _ in ("alone", "beside the panel"):
        assert driver.execute_script("return document.querySelector('#list td button').parentNode.clientWidth") >= 100
        page.choose("#list td button")
    assert page.texts("#panel h2")
