"""Records requests, makes them, and reads what `dwell latency` says of them."""
import contextlib
import json
import math
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import DWELL, WORKLOADS, Recording, started, wait_until_recording
from steal import stolen_us

MS = 1_000_000


@contextlib.contextmanager
def recording_of(folder, process, option="--requests", *others):
    """Records the process and its children while the block runs."""
    path = folder / "dwell.data"
    with started(DWELL, "record", "-q", option, "-o", path, "-p", process.pid, "--children",
                 *others) as recorder:
        wait_until_recording(path)
        yield Recording(path)
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait(60) == 0


@contextlib.contextmanager
def python_server(address="127.0.0.1", *upstream_port):
    """Yields workloads/requests/server.py, and a function that connects to it."""
    with started("/usr/bin/python3", WORKLOADS / "requests/server.py", address, *upstream_port) as server, \
            contextlib.ExitStack() as connections:
        port = int(server.stdout.readline())

        def connect():
            if port:
                return connections.enter_context(socket.create_connection((address, port)))
            connection = connections.enter_context(socket.socket(socket.AF_UNIX))
            connection.connect(str(address))
            return connection
        yield server, connect


def ask(connection, request, reply_end=b"\n"):
    connection.sendall(request)
    reply = b""
    while not reply.endswith(reply_end):
        reply += connection.recv(1 << 20) or pytest.fail("the server hung up")
    return reply


def ask_all(connections, requests, reply_end=b"\n"):
    """Each connection makes all the requests, at the same time as the others. Returns how many that is."""
    with ThreadPoolExecutor(len(connections)) as clients:
        list(clients.map(lambda connection: [ask(connection, each, reply_end) for each in requests], connections))
    return len(connections) * len(requests)


def groups_of(recording, *options):
    return json.loads(recording.read("latency", "--json", *options))["groups"]


def only_group(recording, *options):
    group, = groups_of(recording, *options)
    return group


def first_cause(recording, *options):
    """Where other programs keep the server from its CPU, that can truly be the larger cause. It is passed over."""
    group = only_group(recording, *options)
    return next(cause for cause in group["causes"] + group["next"]["causes"]
                if cause["state"] != "runnable" or "quota" in cause["text"])


def assert_agrees(group, own_ns):
    """The count is the program's own, and the percentiles are within 10% or 100 us of its own."""
    assert group["count"] == len(own_ns)
    for percent in (50, 99):
        own = sorted(own_ns)[math.ceil(len(own_ns) * percent / 100) - 1]
        error = abs(group[f"p{percent}_ns"] - own)
        print(f"p{percent}: dwell {group[f'p{percent}_ns']} ns, own {own} ns")
        assert error <= max(own / 10, 100_000) or error <= own / 10 + stolen_us() * 1000, (percent, own, group)
