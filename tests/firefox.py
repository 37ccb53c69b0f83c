"""Drives headless Firefox through its own Marionette protocol, as Debian has no geckodriver."""
import contextlib
import json
import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import started, wait_until

# Firefox chooses a free port on loopback, and looks up no host.
PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True, "network.proxy.type": 0}
SHIFT_KEY = "\ue008"
# Marionette cannot read the console, so the page's errors are collected once it has loaded.
COLLECT_ERRORS = """
window.errors = [];
addEventListener('error', event => errors.push(event.message));
addEventListener('unhandledrejection', event => errors.push(String(event.reason)));
"""


def obstacle() -> str | None:
    return None if shutil.which("firefox-esr") else "it needs firefox-esr"


class Firefox:
    """The part of Selenium's driver that browser.Page uses."""

    def __init__(self, connection: socket.socket) -> None:
        self.stream = connection.makefile("rwb")
        self.receive()
        self.call("NewSession")

    def receive(self) -> Any:
        digits = b""
        while (byte := self.stream.read(1)) != b":":
            assert byte, "Firefox closed the connection"
            digits += byte
        return json.loads(self.stream.read(int(digits)))

    def call(self, command: str, **parameters: Any) -> Any:
        message = json.dumps([0, 0, f"WebDriver:{command}", parameters]).encode()
        self.stream.write(b"%d:%b" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert not error, error
        return (result or {}).get("value")

    def execute_script(self, script: str, *arguments: Any) -> Any:
        return self.call("ExecuteScript", script=script, args=arguments)

    def get(self, url: str) -> None:
        self.call("Navigate", url=url)
        self.execute_script(COLLECT_ERRORS)

    def back(self) -> None:
        self.call("Back")

    def refresh(self) -> None:
        self.call("Refresh")
        self.execute_script(COLLECT_ERRORS)

    def get_log(self, _: str) -> list[dict[str, str]]:
        return [{"level": "SEVERE", "message": each} for each in self.execute_script("return window.errors || []")]

    def send_keys(self, selector: str, text: str) -> None:
        element, = self.call("FindElement", using="css selector", value=selector).values()
        # Within one such call, the page would get no turn to draw between two keys.
        self.call("ElementSendKeys", id=element, text=text[0])
        strokes = [{"type": kind, "value": key} for key in text[1:] for kind in ("keyDown", "keyUp")]
        self.call("PerformActions", actions=[{"type": "key", "id": "keys", "actions": strokes}])

    def mouse(self, start: tuple[float, float], end: tuple[float, float] | None, shift: bool) -> None:
        def move(point: tuple[float, float]) -> dict[str, Any]:
            return {"type": "pointerMove", "x": round(point[0]), "y": round(point[1])}

        steps = [move(start)]
        if end:
            steps += [{"type": "pointerDown", "button": 0}, move(end), {"type": "pointerUp", "button": 0}]
        keys = [{"type": "keyDown", "value": SHIFT_KEY}] if shift else []
        self.call("PerformActions", actions=[{"type": "key", "id": "keys", "actions": keys},
                                             {"type": "pointer", "id": "mouse", "actions": steps}])
        self.call("ReleaseActions")


@contextlib.contextmanager
def firefox(width: int = 1280, height: int = 800) -> Iterator[Firefox]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        Path(folder, "user.js").write_text(
            "".join(f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in PREFERENCES.items()))
        port = Path(folder, "MarionetteActivePort")
        with started("firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", folder,
                     env={**os.environ, "HOME": folder}, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
            wait_until(lambda: port.exists() and port.read_text().strip(), "Firefox's port", limit_s=180)
            with socket.create_connection(("127.0.0.1", int(port.read_text())), timeout=180) as connection:
                driver = Firefox(connection)
                driver.call("SetWindowRect", width=width, height=height)
                yield driver
