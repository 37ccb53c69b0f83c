"""Starts real servers on loopback, as an unprivileged user, in a temporary folder."""
import contextlib
import glob
import os
import shutil
import signal
import socket
import socketserver
import subprocess
import threading
import time

import pytest

from harness import as_nobody, started, wait_until

UNPRIVILEGED = as_nobody() if os.geteuid() == 0 else {}


def program(name):
    folders = [os.environ["PATH"], "/usr/sbin", *glob.glob("/usr/lib/postgresql/*/bin")]
    return shutil.which(name, path=os.pathsep.join(folders)) or pytest.skip(f"{name} is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def server(folder, is_ready, *command):
    """A server that is asked to quit at the end, so that it takes its children with it."""
    with started(*command, cwd=folder, stdout=subprocess.DEVNULL, **UNPRIVILEGED) as process:
        try:
            wait_until(lambda: process.poll() is not None or is_ready(), f"{command[0]} ready")
            assert process.poll() is None
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            process.wait(60)


@contextlib.contextmanager
def slow_upstream(delay_s, reply):
    """Answers each connection once, late: five times as late if it says "slower". Yields its port."""
    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            time.sleep(delay_s * (5 if b"slower" in self.request.recv(4096) else 1))
            self.request.sendall(reply)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as upstream:
        threading.Thread(target=upstream.serve_forever, args=(0.02,)).start()
        try:
            yield upstream.server_address[1]
        finally:
            upstream.shutdown()


@contextlib.contextmanager
def clients(count, port, request, reply_end, pause_s):
    """Keep-alive clients that each send a request, read its reply and pause, until the block ends."""
    done, replies = threading.Event(), []

    def run():
        with socket.create_connection(("127.0.0.1", port)) as connection:
            while not done.wait(pause_s):
                connection.sendall(request)
                reply = b""
                while not reply.endswith(reply_end):
                    reply += connection.recv(4096) or pytest.fail("the server hung up")
                replies.append(reply)

    threads = [threading.Thread(target=run) for _ in range(count)]
    for thread in threads:
        thread.start()
    try:
        wait_until(lambda: len(replies) >= count, "the first replies")
        yield
    finally:
        done.set()
        for thread in threads:
            thread.join()


@contextlib.contextmanager
def postgresql(folder, *settings):
    """Yields the postmaster, and the options by which its tools connect."""
    port = free_port()
    connect = ["-h", "127.0.0.1", "-p", str(port), "-U", "shop"]
    subprocess.run([program("initdb"), "--no-sync", "--no-locale", "-A", "trust", "-U", "shop", "data"], cwd=folder,
                   check=True, stdout=subprocess.DEVNULL, **UNPRIVILEGED)
    probe = [program("pg_isready"), "-q", *connect, "-d", "postgres"]
    with server(folder, lambda: subprocess.run(probe).returncode == 0,
                program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", "-F",
                *settings) as postmaster:
        yield postmaster, connect


@contextlib.contextmanager
def nginx(folder, upstream_port, tls=False):
    """A master and two workers that pass requests on, and log their seconds. Yields the master and its port."""
    port = free_port()
    if tls:
        subprocess.run([program("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                        "-nodes", "-subj", "/CN=localhost", "-keyout", "key.pem", "-out", "certificate.pem"],
                       cwd=folder, check=True, capture_output=True, **UNPRIVILEGED)
    secure = "ssl; ssl_certificate certificate.pem; ssl_certificate_key key.pem" if tls else ""
    temporary = " ".join(f"{use}_temp_path {use};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(f"""
        daemon off; worker_processes 2; pid nginx.pid; events {{}}
        http {{
            log_format seconds $request_time; access_log seconds.log seconds; keepalive_requests 1000000; {temporary}
            server {{
                listen 127.0.0.1:{port} {secure};
                location / {{ proxy_pass http://127.0.0.1:{upstream_port}; }}
                location /nginx.conf {{ root .; sendfile on; }}
            }}
        }}""")
    with server(folder, lambda: accepts(port),
                program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr") as master:
        yield master, port
