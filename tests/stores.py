"""Stand-ins for Pyroscope and an OTLP collector, on loopback. Each holds what it gets to its server's rules."""
import base64
import calendar
import contextlib
import gzip
import json
import os
import re
import socket
import ssl
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import PROGRAMS, ROOT
from toolchains import need

OTLP_PYTHON = ROOT / "build/otlp/bin/python"
HOUR_NS = 3600 * 10**9


@dataclass
class Profile:
    """What one request held."""
    labels: dict
    start_ns: int
    samples: list  # Of (type, labels, functions from the root, nanoseconds).

    @property
    def service(self):
        return self.labels.get("service_name") or self.labels["service.name"]

    def total(self, kind):
        return sum(value for sample_type, _, _, value in self.samples if sample_type == kind)


@dataclass
class Request:
    time_s: float
    headers: dict
    body: bytes


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def setup(self):
        super().setup()
        self.server.store.connections.append(self.connection)

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        store = self.server.store
        request = Request(time.monotonic(), dict(self.headers), self.rfile.read(int(self.headers["Content-Length"])))
        store.requests.append(request)
        if self.path != store.path:
            self.reply(404)
        elif any(self.headers[name] != value for name, value in store.headers.items()):
            self.reply(415)
        else:
            (store.script.pop(0) if store.script else store.usually)(self, request)

    def log_message(self, *_):
        pass


def accept(handler, request):
    handler.server.store.stored.append(request)
    handler.reply(200)


def refuse(status, body=b"", **headers):
    return lambda handler, _: handler.reply(status, body, **headers)


def store_and_hang(handler, request):
    """Until the client gives up."""
    handler.server.store.stored.append(request)
    with contextlib.suppress(OSError):
        handler.rfile.read(1)
    handler.close_connection = True


def store_and_crash(handler, request):
    handler.server.store.stored.append(request)
    handler.close_connection = True


def self_signed(folder, name):
    """Makes certificate.pem for that name, and returns a server's settings with it."""
    need("openssl")
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                    "-config", "/dev/null", "-subj", "/CN=store", "-addext", f"subjectAltName={name}",
                    "-keyout", "key.pem", "-out", "certificate.pem"], cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "certificate.pem", folder / "key.pem")
    return context


class Store:
    """Answers with each function of `script` in turn, and from then on with `usually`."""

    def __init__(self, script=(), usually=accept, tls=None):
        self.script, self.usually, self.tls = list(script), usually, tls
        self.requests, self.stored, self.connections = [], [], []
        # While no server listens, this keeps the port from other programs.
        self.reservation = socket.socket()
        self.reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.reservation.bind(("127.0.0.1", 0))
        self.address = self.reservation.getsockname()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.address[1]}"
        self.server = None

    def start(self):
        self.server = ThreadingHTTPServer(self.address, Handler)
        self.server.store = self
        if self.tls:
            self.server.socket = self.tls.wrap_socket(self.server.socket, server_side=True)
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        if self.server:
            self.server.shutdown()
            self.server.socket.close()
        self.server = None
        for connection in self.connections:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self.reservation.close()

    @property
    def options(self):
        return ("--push", self.url, "--push-format", self.name)

    def profiles(self, services=None):
        """Only Pyroscope can choose by service."""
        profiles = self.decode([request.body for request in self.stored
                                if not services or self.service_of(request.body) in services])
        keys = [(profile.start_ns // 10**6, *sorted(profile.labels.items())) for profile in profiles]
        assert len(set(keys)) == len(keys), "a profile came twice"
        assert all(-HOUR_NS < profile.start_ns - time.time_ns() < HOUR_NS / 6 for profile in profiles)
        return profiles


def read_pprof(packed):
    """Returns the start, and for each sample its values by type, its labels and its locations' functions."""
    with tempfile.NamedTemporaryFile() as file:
        file.write(packed)
        file.flush()
        text = subprocess.run(["go", "tool", "pprof", "-raw", "-symbolize=none", file.name], check=True, text=True,
                              capture_output=True, env={**os.environ, "HOME": str(PROGRAMS), "TZ": "UTC"}).stdout
    head, types, sample_lines, location_lines = re.match(
        r"(.*)^Samples:\n([^\n]*)\n(.*)^Locations\n(.*)^Mappings", text, re.DOTALL | re.MULTILINE).groups()
    _, *parts = re.split(r"^ +(\d+): 0x\w+(?: M=\d+)?", location_lines, flags=re.MULTILINE)
    locations = {number: re.findall(r"^ +(.*) \S*:\d+ s=\d", lines, re.MULTILINE)[::-1]
                 for number, lines in zip(parts[::2], parts[1::2])}
    samples = []
    for values, numbers, labels in re.findall(r"^([ \d]+): (.*)\n(?: +(\w+:\[.*)\n)?", sample_lines, re.MULTILINE):
        samples.append((dict(zip(re.findall(r"(\S+)/nanoseconds", types), map(int, values.split()))),
                        dict(re.findall(r"(\w+):\[(.*?)\]", labels)), [locations[n] for n in numbers.split()[::-1]]))
    date, fraction = re.search(r"^Time: (\S+ [\d:]+)\.?(\d*)", head, re.MULTILINE).groups()
    return calendar.timegm(time.strptime(date, "%Y-%m-%d %H:%M:%S")) * 10**9 + int(fraction.ljust(9, "0")), samples


class Pyroscope(Store):
    """Its rules are the defaults of the server's pkg/validation."""
    name, path, headers = "pyroscope", "/push.v1.PusherService/Push", {"Content-Type": "application/json"}

    @staticmethod
    def need_decoder():
        need("go")

    @staticmethod
    def service_of(body):
        return next(label["value"] for label in json.loads(body)["series"][0]["labels"]
                    if label["name"] == "service_name")

    def services(self):
        return {self.service_of(request.body) for request in self.stored}

    def decode(self, bodies):
        return [self.decode_one(body) for body in bodies]

    @staticmethod
    def decode_one(body):
        (series,) = json.loads(body)["series"]
        labels = {label["name"]: label["value"] for label in series["labels"]}
        assert len(labels) == len(series["labels"]) <= 30 and labels.pop("__name__") and labels["service_name"]
        assert all(re.fullmatch(r"[a-zA-Z_]\w{,1023}", key) and len(value) <= 2048 for key, value in labels.items())
        (sample,) = series["samples"]
        packed = base64.b64decode(sample["rawProfile"], validate=True)
        start_ns, samples = read_pprof(packed)
        assert len(gzip.decompress(packed)) <= 4 << 20 and len(samples) <= 16000
        assert all(len(locations) <= 1000 for _, _, locations in samples)
        return Profile(labels, start_ns, [
            (kind, tags, tuple(name for location in locations for name in location), value)
            for values, tags, locations in samples for kind, value in values.items() if value])


class Collector(Store):
    """tests/tools/decode_otlp.py has its rules."""
    name, path = "otlp", "/v1development/profiles"
    headers = {"Content-Type": "application/x-protobuf", "Content-Encoding": "gzip"}

    @staticmethod
    def need_decoder():
        if not OTLP_PYTHON.exists():
            pytest.skip("it needs OpenTelemetry's bindings, which ./dev test installs where there is micromamba")

    def decode(self, bodies):
        done = subprocess.run([OTLP_PYTHON, ROOT / "tests/tools/decode_otlp.py"], text=True, capture_output=True,
                              input="".join(gzip.decompress(body).hex() + "\n" for body in bodies))
        assert done.returncode == 0, done.stderr
        return [Profile(labels, start_ns, [(kind, tags, tuple(stack), value) for kind, tags, stack, value in samples])
                for labels, start_ns, samples in map(json.loads, done.stdout.splitlines())]
