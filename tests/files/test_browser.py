"""The page, and speedscope, in headless Chromium. The core tests also run in Firefox."""
import base64
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import browser
from browser import Page
from harness import BUILD, Recording, dwell
from pages import DOWN, ENTER, ESCAPE, LEFT, RIGHT, UP, by_state, in_both_browsers, reported, show
from stories import HOSTILE_NAMES, MS, SERVER, hostile_story, is_safe, sketch


@pytest.fixture
def server(folder):
    return sketch(folder, SERVER)


@in_both_browsers
def test_the_page_opens_with_the_reports_verdict(driver, server):
    assert " ".join(show(driver, server).texts("#verdict p")) == server.report()["verdict"]["text"] != ""


@in_both_browsers
def test_the_totals_are_the_reports(driver, server):
    page = show(driver, server)
    assert "2.00 ms lost" in page.text("#facts") and "bpf" in page.text("#facts")
    assert page.text("#status") == "All threads, less idle waits: 200 ms, 100%"
    page.choose("#idle")
    assert by_state(page) == reported(server)
    page.choose(".thread", "writer")
    assert by_state(page) == reported(server, "--tid", "2")
    page.choose(".thread", "server", shift=True)
    assert by_state(page) == reported(server) and page.text("#filters").startswith("3 threads")
    assert driver.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_a_browser_without_a_native_base64_decoder_has_the_same_totals(driver, server):
    script = driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument",
                                    {"source": "delete Uint8Array.fromBase64"})
    try:
        assert by_state(show(driver, server, "idle=1")) == reported(server)
        assert not driver.execute_script("return 'fromBase64' in Uint8Array")
    finally:
        driver.execute_cdp_cmd("Page.removeScriptToEvaluateOnNewDocument", script)


def test_the_timeline_is_drawn_again_at_a_new_size(driver, server):
    def drawn_size():
        return driver.execute_script("const {width, height} = document.getElementById('bars'); return [width, height]")

    show(driver, server)
    for axis, style in enumerate(["document.body.style.width = '900px'",
                                  "document.getElementById('rows').style.height = '30px'"]):
        before = drawn_size()[axis]
        driver.execute_script(style)
        browser.WebDriverWait(driver, 60, 0.02).until(lambda _: drawn_size()[axis] < before)


@in_both_browsers
def test_zooming_is_kept_in_the_address(driver, server):
    page = show(driver, server, "threads=0")
    assert "lock 50.0 ms, 90.9%" in page.hover(page.box(0.2, 4))
    page.click(page.box(0.2, 4))
    assert page.text("#status") == "pthread_mutex_lock: 55.0 ms, 55.0%"
    assert page.hover(page.box(0.95, 4)).startswith("pthread_mutex_lock")
    driver.refresh()
    page.settle()
    assert "Zoomed to pthread_mutex_lock" in page.text("#filters")
    page.back()
    assert page.hover(page.box(0.95, 4)).startswith("parse")


@in_both_browsers
def test_search_counts_each_stack_once(driver, server):
    page = show(driver, server)
    page.press("body", "/", "SERVE")
    assert page.text("#matched") == "50.0% matched, 100 ms"
    page.go_to()
    page.press("#search", "/^(io_|copy)/")
    assert page.text("#matched") == "Only in kernel frames"
    page.choose("#kernel")
    assert page.text("#matched") == "27.5% matched, 55.0 ms"


def test_inverting_and_hiding_states(driver, server):
    page = show(driver, server)
    page.choose("#states button", "disk", shift=True)
    page.choose("#invert")
    assert [page.hover(page.box(0.5, level)).split()[0] for level in (1, 2, 3, 4)] == [
        "fdatasync", "save", "start", "writer"]
    assert page.text("#status").endswith(": 40.0 ms, 100%")


@in_both_browsers
def test_dragging_a_range_filters_the_rest(driver, server):
    page = show(driver, server, "idle=1")
    page.drag(page.bar(0.3, 0), page.bar(0.6, 1))
    assert by_state(page) == pytest.approx(reported(server, "--time", "0.03,0.06"), rel=0.01)
    assert page.text("#filters").startswith("0.030")
    page.choose("#filters button")
    assert by_state(page) == reported(server)


@in_both_browsers
def test_a_wait_leads_to_its_waker(driver, server):
    page = show(driver, server)
    page.click(page.bar(0.4, 0))
    assert "50.0 ms blocked: lock" in page.text("#panel") and "In futex on table" in page.text("#panel")
    assert page.texts("#panel li") == ["pthread_mutex_lock", "serve source.c:11", "main"]
    page.choose("#jump")
    assert page.text("#panel h2") == "writer (2) woke server (1)" and page.text(
        ".thread.current") == "writer2"
    assert page.texts("#panel li") == ["unlock", "save", "start"]
    page.choose("#panel button", "The waker's last wait")
    assert "40.0 ms blocked: disk" in page.text("#panel") and "Woken by disk" in page.text("#panel")
    page.click(page.bar(0.4, 1, depth=0.9))
    assert "fdatasync(3</data/log>) = 0, in 42.0 ms" in page.text("#panel")


@in_both_browsers
def test_the_keyboard_is_enough(driver, server):
    page = show(driver, server)
    page.press("#rows", DOWN, " ", RIGHT, RIGHT, "w")
    assert page.text("#filters").startswith("server (1)") and "woke server" in page.text("#panel")
    page.press("#flame", DOWN, DOWN, DOWN, DOWN, RIGHT, RIGHT, LEFT, DOWN, UP, ENTER)
    assert "Zoomed to reply" in page.text("#filters")
    page.press("#flame", ESCAPE, ESCAPE)
    assert not page.texts("#panel h2") and "Zoomed" not in page.text("#filters")
    page.press("#rows", ESCAPE)
    assert not page.text("#filters")


@in_both_browsers
def test_the_function_table_sorts_and_shows_callers_callees_and_lines(driver, server):
    page = show(driver, server)
    page.choose("#tabs button", "Functions")
    assert page.texts("#list td button")[:3] == ["pthread_mutex_lock", "fdatasync", "tidy"]
    assert "[libz.so]" in page.texts("#list td button")
    page.choose("#list th button", "Total")
    assert set(page.texts("#list td button")[:2]) == {"main", "serve"}
    page.choose("#list td button", "serve")
    assert page.texts("[aria-label=Callers] tr") == ["100 ms100%main"]
    assert page.texts("[aria-label=Callees] button") == ["pthread_mutex_lock", "reply", "parse"]
    assert page.texts("[aria-label='Source lines'] tr")[0] == "55.0 ms55.0%source.c:11"


def test_the_address_names_the_column_that_sorts(driver, server):
    page = show(driver, server)
    for sort, heading in (("-self", "Self"), ("total", "Total"), ("-name", "Function"), ("module", "Binary")):
        page.go_to(tab="functions", sort=sort)
        assert page.texts("#list th:not([aria-sort=none])") == [heading]


@in_both_browsers
def test_other_views_and_events(driver, server):
    page = show(driver, server, "idle=1")
    # Blame has the disk's 40 ms twice: the writer waited for it, and the server for the writer.
    for button, view, disk_ms in (("Blame", "blame", 80), ("Critical", "critical-path", 40)):
        page.choose("#views button", button)
        assert sum(page.totals().values()) == sum(server.folded("--view", view).values()) * 1000
        assert page.totals()["disk"] == disk_ms * MS
    page.press("#event", "page-faults")
    assert page.totals() == {"page-faults": 400}


@in_both_browsers
def test_hostile_names_stay_text(driver, folder):
    recording = sketch(folder, hostile_story())
    page = show(driver, recording, "tab=functions")
    assert not re.search(rb"owned|onerror|quotes", (folder / "dwell.html").read_bytes())
    names = set(page.texts("#list td button")) - {"main"}
    assert len(names) == len(HOSTILE_NAMES) and all(map(is_safe, names))
    assert {HOSTILE_NAMES[0].decode(), "new\\x0aline 34\\x0d", "bad\\xff\\xc0\\xafbytes\\xe2\\x82"} <= names
    assert set(page.texts("#event option")) == names | {"wall-time"}
    for row in (0, 1):
        page.click(page.bar(0.7, row))
        assert HOSTILE_NAMES[row].decode() in page.hover(page.bar(0.6, row)) and not page.texts("img")
        assert f"In {HOSTILE_NAMES[row].decode()} on" in page.text("#panel")
    assert len(page.texts("body > script[type=module]")) == 1 and not page.errors()


def test_an_empty_page_and_a_mangled_address_still_draw(driver, server):
    assert show(driver, server, options=("--comm", "nobody")).totals() == {}
    settings = "data range threads hide requests awaited zoom sort function slice woke call theme search tab".split()
    for value in ("99999_999999", "__proto__", "/(/"):
        page = show(driver, server, "&".join(f"{name}={value}" for name in settings))
        assert page.text("#title") == "server" and page.totals()


def test_a_page_with_rounded_times_keeps_exact_totals(driver, folder):
    recording = Recording(folder / "large.data")
    subprocess.run([BUILD / "make_recording", recording.path, "110000", "20"], check=True)
    page = show(driver, recording, "idle=1")
    assert by_state(page) == reported(recording)
    page = Page(driver, folder / "large.html", "idle=1&range=2000000000_3000000000")
    assert by_state(page) == pytest.approx(reported(recording, "--time", "2,3"), rel=0.001)


@in_both_browsers
def test_the_differential_flame_graph(driver, folder):
    old, new = (sketch(folder, f"1 thread a\n1 run 0 100 main;work count=100\n{more}", name)
                for name, more in (("old", "1 run 100 150 main;gone count=50"),
                                   ("new", "1 wait 100 400 main;load;usleep call=nanosleep")))
    dwell("diff", old.path, new.path, "-o", folder / "diff.html")
    page = Page(driver, folder / "diff.html")
    assert page.texts("#changes button") == ["usleep ← load ← main", "gone ← main"]
    assert page.totals() == {"running": -50 * MS, "blocked": 300 * MS}
    assert "−50.0 ms (50.0 ms → 0 ns)" in page.hover(page.box(0.98, 2))
    page.choose("#changes button", "usleep")
    assert page.text("#status") == "usleep: +300 ms (0 ns → 300 ms)"


# From perf's text, speedscope takes the time between samples, so the last millisecond is missing.
@pytest.mark.parametrize("command, file, total",
                         [(("export", "--format", "speedscope"), "a.json", "100.00ms"),
                          (("script", ), "a.txt", "99.00ms")])
def test_speedscope_has_the_same_totals(driver, server, folder, command, file, total):
    program = shutil.which("speedscope") or pytest.skip("it needs speedscope, from npm")
    content = base64.b64encode(server.read(*command, "--tid", "1").encode()).decode()
    (folder / "load.js").write_text(f"speedscope.loadFileFromBase64('{file}', '{content}')")
    index = Path(program).resolve().parent.parent / "dist/release/index.html"
    driver.get("about:blank")
    driver.get(f"{index.as_uri()}#localProfilePath={folder}/load.js&view=sandwich")
    rows = browser.WebDriverWait(driver, 60).until(lambda _: [
        row.text.split("\n") for row in driver.find_elements("css selector", "tr") if "main" in row.text])
    assert rows[0][0].startswith(total)
