"""Drives dwell's page in headless Chromium, or in the Firefox of firefox.py."""
import contextlib
import os
import shutil
import tempfile
import urllib.parse

from firefox import Firefox

FLAGS = ("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--no-proxy-server",
         "--disable-ipc-flooding-protection",  # Page.totals_at() changes the address faster than a person could.
         "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE localhost , EXCLUDE 127.0.0.1")
BOX_PX, ROW_PX = 20, 20

try:
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service
    from selenium.webdriver.support.wait import WebDriverWait
except ImportError:
    webdriver = None


def obstacle():
    """Why no browser can be driven, or None."""
    if not (webdriver and shutil.which("chromium") and shutil.which("chromedriver")):
        return "it needs chromium, chromium-driver and python3-selenium"
    return None


@contextlib.contextmanager
def chromium(width=1280, height=800):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for flag in (*FLAGS, f"--user-data-dir={folder}", *(["--no-sandbox"] if os.geteuid() == 0 else [])):
            options.add_argument(flag)
        with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
            driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
                "width": width,
                "height": height,
                "deviceScaleFactor": 1,
                "mobile": False
            })
            yield driver


class Page:
    """One of dwell's pages, used as a person would: by mouse and keyboard."""

    def __init__(self, driver, path, settings=""):
        self.driver = driver
        driver.get("about:blank")
        driver.get(f"{path.as_uri()}#{settings}")
        self.settle()

    def settle(self):
        def is_drawn(driver):
            assert not self.errors()
            return driver.execute_script("return document.body.getAttribute('aria-busy')") == "false"
        WebDriverWait(self.driver, 60, 0.02).until(is_drawn)

    def go_to(self, **settings):
        """Follows a link within the page."""
        self.driver.execute_script(
            "history.replaceState(null, '', arguments[0]); dispatchEvent(new Event('hashchange'))",
            f"#{urllib.parse.urlencode(settings)}")
        self.settle()

    def back(self):
        before = self.driver.execute_script("addEventListener('hashchange', () => document.body.dataset.seen = "
                                            "location.hash); return document.body.dataset.seen = location.hash")
        self.driver.back()
        WebDriverWait(self.driver, 60, 0.02).until(
            lambda driver: driver.execute_script("return document.body.dataset.seen") != before)
        self.settle()

    def errors(self):
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"]

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(each => each.textContent)", selector)

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def rows(self):
        """The texts of the list's cells."""
        return self.driver.execute_script("return [...document.querySelectorAll('#list tbody tr')]"
                                          ".map(row => [...row.cells].map(cell => cell.textContent))")

    def focused(self):
        return self.driver.execute_script("return document.activeElement.id || document.activeElement.textContent")

    def totals(self, only_shown=False):
        """The legend's exact weights, by name."""
        states = self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(each => ({...each.dataset}))",
            "#states [aria-pressed=true]" if only_shown else "#states button")
        return {state["name"]: float(state["weight"]) for state in states}

    def totals_at(self, links):
        """The shown states' weights after following each link. One script for all saves painting each."""
        totals = self.driver.execute_script("""return (async () => {
            const totals = [];
            for (const link of arguments[0]) {
              history.replaceState(null, '', link);
              dispatchEvent(new Event('hashchange'));
              await new Promise(drawn => new MutationObserver((_, observer) => drawn(observer.disconnect()))
                .observe(document.body, {attributeFilter: ['aria-busy']}));
              totals.push(Object.fromEntries([...document.querySelectorAll('#states [aria-pressed=true]')]
                .map(({dataset}) => [dataset.name, Number(dataset.weight)])));
            }
            return totals;
        })()""", [f"#{urllib.parse.urlencode(settings)}" for settings in links])
        self.settle()
        return totals

    def mouse(self, start, end=None, shift=False):
        """Moves to `start`. With `end`, it presses there and lets go at `end`."""
        if isinstance(self.driver, Firefox):
            self.driver.mouse(start, end, shift)
            return
        for kind, point in [("mouseMoved", start), *([("mousePressed", start), ("mouseReleased", end)] if end else [])]:
            self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", {
                "type": kind, "x": point[0], "y": point[1], "modifiers": 8 if shift else 0, "clickCount": 1,
                "button": "none" if kind == "mouseMoved" else "left"})

    def point(self, selector, share, y):
        box = self.driver.execute_script(
            "return document.querySelector(arguments[0]).getBoundingClientRect().toJSON()", selector)
        return box["left"] + share * box["width"], box["top"] + y

    def box(self, share, level):
        """A point of the flame graph."""
        return self.point("#flame-canvas", share, (level + 0.5) * BOX_PX)

    def bar(self, share, row, depth=0.4):
        """A point of the timeline."""
        return self.point("#bars", share, (row + depth) * ROW_PX)

    def hover(self, point):
        self.mouse(point)
        return self.text("#tooltip")

    def drag(self, start, end, shift=False):
        self.mouse(start, end, shift)
        self.settle()

    def click(self, point, shift=False):
        self.drag(point, point, shift)

    def choose(self, selector, text="", shift=False):
        """Clicks the first such element whose text starts so."""
        index = [each.startswith(text) for each in self.texts(selector)].index(True)
        box = self.driver.execute_script(
            "return document.querySelectorAll(arguments[0])[arguments[1]].getClientRects()[0].toJSON()", selector,
            index)
        self.click((box["left"] + min(box["width"] / 2, 30), box["top"] + box["height"] / 2), shift)

    def press(self, selector, *keys):
        if isinstance(self.driver, Firefox):
            self.driver.send_keys(selector, "".join(keys))
        else:
            self.find(selector).send_keys(*keys)
        self.settle()
