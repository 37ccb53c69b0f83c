"""Builds Go programs, and puts load on the server among them."""
import contextlib
import functools
import http.client
import os
import subprocess
import tempfile
import threading
from pathlib import Path

from harness import PROGRAMS, WORKLOADS, started

LINKINGS = {
    "plain": [],
    "stripped": ["-ldflags=-s -w"],
    "stripped-pie": ["-buildmode=pie", "-ldflags=-s -w"],
}
BUSY_CLIENTS, QUIET_CLIENTS = 50, 100


@functools.cache
def go_program(go, source, linking="stripped"):
    folder = Path(tempfile.mkdtemp(dir=PROGRAMS))
    folder.chmod(0o755)
    program = folder / Path(source).stem
    # Go writes its usage counters to the folder of settings.
    settings = {"GOTOOLCHAIN": "local", "GOFLAGS": "", "CGO_ENABLED": "0", "XDG_CONFIG_HOME": str(folder)}
    subprocess.run([go, "build", "-o", program, *LINKINGS[linking], WORKLOADS / source], check=True,
                   env={**os.environ, **settings})
    return program


def ask(connection, path):
    connection.request("GET", path)
    connection.getresponse().read()


def keep_asking(address, pause_s, done):
    with contextlib.closing(http.client.HTTPConnection(address)) as connection:
        # It ends as the server is killed.
        with contextlib.suppress(OSError, http.client.HTTPException):
            while not done.wait(pause_s):
                ask(connection, "/checkout")


@contextlib.contextmanager
def loaded_server(go, mode, **user):
    """The server's process, with some clients that keep asking and more that only keep their connections open."""
    program, done = go_program(go, "go/server.go"), threading.Event()
    with contextlib.ExitStack() as stack:
        upstream = stack.enter_context(started(program, "healthy")).stdout.readline().strip()
        server = stack.enter_context(started(program, mode, f"http://{upstream}/price", **user))
        address = server.stdout.readline().strip()
        stack.callback(done.set)
        for _ in range(QUIET_CLIENTS):
            ask(stack.enter_context(contextlib.closing(http.client.HTTPConnection(address))), "/nothing")
        for _ in range(BUSY_CLIENTS):
            threading.Thread(target=keep_asking, args=(address, 0.1 if mode == "healthy" else 0, done),
                             daemon=True).start()
        yield server
