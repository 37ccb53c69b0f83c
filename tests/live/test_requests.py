"""Requests by socket, on real servers: counts are the client's, times the server's, and causes the planted ones."""
import contextlib
import json
import os
import re
import socket
import ssl
import subprocess
import time

import pytest

import services
from first_screen import first_lines
from harness import WORKLOADS, Recording, dwell, started, wait_until, weight_in, workload
from quotas import cgroup_below_a_quota
from services import program, slow_upstream
from timed_requests import (MS, ask, ask_all, assert_agrees, first_cause, groups_of, only_group, python_server,
                            recording_of)
from toolchains import need

pytestmark = pytest.mark.backends("bpf")


@pytest.mark.core
@pytest.mark.parametrize("address", ["127.0.0.1", "::1", "unix"])
def test_replies_are_counted_once_however_they_are_sent(backend, folder, address):
    if address == "::1" and "0" * 31 + "1" not in open("/proc/net/if_inet6").read():
        pytest.skip("this machine has no IPv6")
    with python_server(str(folder / "socket") if address == "unix" else address) as (server, connect):
        earlier = connect()
        with recording_of(folder, server) as recording:
            count = ask_all([earlier, connect()], [b"\n"] * 20 + [b"pause\n", b"file\n"])
            earlier.sendall(b"hang\n")
            ask(connect(), b"file\n")
    group = only_group(recording)
    assert re.fullmatch({"unix": f"{folder}/socket", "::1": r"\[::1\]:\d+"}.get(address, r"127.0.0.1:\d+"),
                        group["name"])
    assert (group["count"], group["unfinished"], group["pipelined"]) == (count + 1, 1, False)
    durations = [request["duration_ns"] for request in group["slowest"]]
    assert durations[1] >= 400 * MS and durations[4] >= 100 * MS


def test_a_python_server_with_a_slow_upstream(backend, folder):
    with slow_upstream(0.1, b"\n") as upstream, python_server("127.0.0.1", upstream) as (server, connect):
        connection = connect()
        with recording_of(folder, server) as recording:
            ask_all([connection], [b"\n"] * 9000 + ([b"spin\n"] * 99 + [b"audit\n"]) * 5)
            ask_all([connect() for _ in range(100)], [b"audit\n"])
        own_ns = list(map(int, ask(connection, b"timings\n").split()))
    assert_agrees(only_group(recording), own_ns)


def test_one_request_in_a_hundred_calls_a_slow_upstream(backend, folder):
    with slow_upstream(0.1, b"\n") as upstream, python_server("127.0.0.1", upstream) as (server, connect):
        with recording_of(folder, server) as recording:
            ask_all([connect(), connect()], ([b"\n"] * 99 + [b"audit\n"]) * 5)
    cause = first_cause(recording)
    assert cause["text"].startswith(f"waiting for a reply from 127.0.0.1:{upstream} in audit_remote")
    assert cause["state"] == "blocked" and cause["extra_ns"] > 80 * MS
    assert f"127.0.0.1:{upstream} in audit_remote" in first_lines(recording).splitlines()[3]
    stacks = recording.folded("--slower-than", "90ms")
    in_audit = sum(weight for stack, weight in stacks.items() if any("audit_remote" in frame for frame in stack))
    assert in_audit > 0.8 * sum(stacks.values()) and weight_in(stacks, "accept4") == 0


def test_a_collection_pause(backend, folder):
    with python_server() as (server, connect):
        connection = connect()
        ask(connection, b"hoard\n")
        with recording_of(folder, server) as recording:
            ask_all([connection], ([b"\n"] * 200 + [b"collect\n"]) * 3)
    cause = first_cause(recording)
    assert cause["text"].startswith("collecting garbage in handle") and cause["path"][0] == "[garbage collection]"


def test_a_cpu_quota(backend, folder):
    with cgroup_below_a_quota() as (leaf, name), python_server() as (server, connect):
        (leaf / "cgroup.procs").write_text(str(server.pid))
        with recording_of(folder, server) as recording:
            ask_all([connect()], [b"spin\n"] * 300)
    assert first_cause(recording)["text"] == f"throttled by the CPU quota of the cgroup /{name}"


def test_a_request_that_another_thread_answers(backend, folder):
    with python_server() as (server, connect), recording_of(folder, server) as recording:
        ask_all([connect()], ([b"\n"] * 50 + [b"delegate\n"]) * 4)
    assert only_group(recording)["count"] == 204
    assert first_cause(recording)["text"].startswith("sleeping in render_report")


def get(path):
    return b"GET /%s HTTP/1.1\r\nHost: a\r\n\r\n" % path


def test_a_goroutine_that_is_parked(backend, folder):
    need("go")
    subprocess.run(["go", "build", "-o", folder / "web", WORKLOADS / "requests/web.go"], check=True,
                   env={"HOME": str(folder), **os.environ})
    with started(folder / "web") as server, \
            socket.create_connection(("127.0.0.1", int(server.stdout.readline()))) as connection, \
            recording_of(folder, server) as recording:
        count = ask_all([connection], ([get(b"")] * 500 + [get(b"report")]) * 10, b"end")
    assert only_group(recording)["count"] == count
    assert first_cause(recording)["text"].startswith("sleeping in main.backOff")
    assert recording.report("--slower-than", "140ms")["verdict"]["text"].startswith(
        "These requests were mostly sleeping in main.backOff")


def test_a_trigger_names_where_a_goroutine_was_parked(backend, folder):
    need("go")
    subprocess.run(["go", "build", "-o", folder / "web", WORKLOADS / "requests/web.go"], check=True,
                   env={"HOME": str(folder), **os.environ})
    with started(folder / "web") as server, \
            socket.create_connection(("127.0.0.1", int(server.stdout.readline()))) as connection, \
            started(*backend.command("record", "--last", "2s", "--trigger", "request:500ms", "-p", server.pid),
                    cwd=folder, stderr=subprocess.PIPE) as recorder:
        assert any("kill -USR2" in line for line in recorder.stderr)
        time.sleep(2)  # A lead-up, which shows that the handler is not always parked there.
        ask_all([connection], [get(b"stall")], b"end")
        assert "sleeping in main.backOff" in recorder.stderr.readline()


@pytest.mark.parametrize("tls", [False, True], ids=["plain", "tls"])
def test_nginx_before_an_upstream(backend, folder, tls):
    with slow_upstream(0.03, b"HTTP/1.0 200 OK\r\nContent-Length: 3\r\n\r\nend") as upstream, \
            services.nginx(folder, upstream, tls) as (master, port), contextlib.ExitStack() as stack:
        connections = [stack.enter_context(socket.create_connection(("127.0.0.1", port))) for _ in range(4)]
        if tls:
            context = ssl.create_default_context(cafile=folder / "certificate.pem")
            connections = [stack.enter_context(context.wrap_socket(each, server_hostname="localhost"))
                           for each in connections]
        earlier = ask_all(connections, [get(b"")], b"end")
        with recording_of(folder, master) as recording:
            ask_all(connections, [get(b"")] * 24 + [get(b"slower")], b"end")
            ask_all(connections, [get(b"nginx.conf")], b"\n        }")
    assert_agrees(only_group(recording), [float(s) * 1e9 for s in (folder / "seconds.log").open()][earlier:])
    assert first_cause(recording)["text"].startswith(f"waiting for a reply from 127.0.0.1:{upstream}")


@pytest.fixture
def redis(folder):
    """Yields the server, which logs every command's time, and its port."""
    port = services.free_port()
    with services.server(folder, lambda: services.accepts(port), program("redis-server"), "--bind", "127.0.0.1",
                         "--port", port, "--save", "", "--enable-debug-command", "yes",
                         "--slowlog-log-slower-than", 0, "--slowlog-max-len", 100000) as server:
        yield server, port


def redis_cli(port, *words):
    return subprocess.check_output([program("redis-cli"), "-p", str(port), "--json", *words], text=True)


def test_redis_agrees_with_its_slow_log(backend, folder, redis):
    server, port = redis
    with socket.create_connection(("127.0.0.1", port)) as connection, recording_of(folder, server) as recording:
        ask_all([connection], ([b"SET a b\r\n"] * 60 + [b"DEBUG SLEEP 0.05\r\n"]) * 20)
    log = json.loads(redis_cli(port, "SLOWLOG", "GET", "-1"))
    assert_agrees(only_group(recording), [entry[2] * 1000 for entry in log if entry[3][0] in ("SET", "DEBUG")])


def test_one_keys_command_among_many(backend, folder, redis):
    server, port = redis
    redis_cli(port, "DEBUG", "POPULATE", "1000000")
    with socket.create_connection(("127.0.0.1", port)) as connection, recording_of(folder, server) as recording:
        count = ask_all([connection], [b"SET a b\r\n"] * 10000 + [b"KEYS *none*\r\n"] + [b"SET a b\r\n"] * 10000)
    assert only_group(recording)["count"] == count
    assert "keysCommand" in first_cause(recording)["path"] and "keysCommand" in first_cause(recording)["text"]


def test_with_nothing_planted_the_program_is_not_blamed(backend, folder, redis):
    server, port = redis
    with socket.create_connection(("127.0.0.1", port)) as connection, recording_of(folder, server) as recording:
        ask_all([connection], [b"SET a b\r\n"] * 10000)
    group = only_group(recording)
    # Only a delay that the machine really caused can have a cause.
    assert not group["causes"] or group["slow_mean_ns"] >= MS
    assert [cause for cause in group["causes"] if cause["state"] == "blocked"] == []
    assert not group["pipelined"]


def test_a_client_that_does_not_wait_for_replies_is_pointed_out(backend, folder, redis):
    server, port = redis
    with contextlib.ExitStack() as stack:
        connection = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with recording_of(folder, server) as recording:
            for _ in range(30):
                connection.sendall(b"DEBUG SLEEP 0.02\r\n")
                time.sleep(0.01)
                ask(connection, b"PING\r\n", b"PONG\r\n")
    assert only_group(recording)["pipelined"]
    assert "--requests=FUNCTION" in recording.read("latency")


@contextlib.contextmanager
def psql_sessions(connect, count):
    """Yields a function for each session, which runs a statement and waits for its end."""
    def session(process):
        def run(statement, waits=True):
            if statement:
                print(statement, "\\echo done", file=process.stdin, flush=True)
            return list(iter(process.stdout.readline, "done\n")) if waits else None
        run("SELECT 1;")
        return run

    with contextlib.ExitStack() as stack:
        yield [session(stack.enter_context(started(program("psql"), *connect, "-XAtq", "postgres",
                                                   stdin=subprocess.PIPE))) for _ in range(count)]


def test_postgresql_and_a_row_lock(backend, folder):
    log = folder / "data" / "log" / "durations"
    settings = ("-c", "logging_collector=on", "-c", "log_filename=durations", "-c", "log_min_duration_statement=0")
    with services.postgresql(folder, *settings) as (postmaster, connect), psql_sessions(connect, 2) as (holder, buyer):
        holder("CREATE TABLE stock AS SELECT 0 AS n;")
        holders_pid = int(holder("SELECT pg_backend_pid();")[0])
        buyer("SELECT 'begin';")
        with recording_of(folder, postmaster) as recording:
            for _ in range(5):
                for _ in range(40):
                    buyer("SELECT pg_sleep(0.005);")
                holder("BEGIN \\; UPDATE stock SET n = 1;")
                buyer("UPDATE stock SET n = 2;", waits=False)
                for _ in range(10):
                    holder("SELECT pg_sleep(0.015);")
                holder("END;")
                buyer(None)
        buyer("SELECT 'end';")
        wait_until(lambda: "'end'" in log.read_text(), "the log")
    logged = re.findall(r"duration: ([\d.]+) ms", log.read_text().partition("'begin'")[2].partition("'end'")[0])
    assert_agrees(only_group(recording), [float(ms) * MS for ms in logged[:-1]])
    cause = first_cause(recording)
    assert "ProcSleep" in cause["path"] and cause["behind"]["pid"] == holders_pid
    assert "pg_sleep" in cause["behind"]["path"]
    blamed = first_cause(recording, "--view", "blame")
    assert "pg_sleep" in blamed["path"] and blamed["pid"] == holders_pid


def test_rotated_files_together_count_every_request(backend, folder):
    backend.record(folder, "--requests", "--rotate", "100ms", "--", workload("requests/rapid.c"), "socket", 100000)
    files = sorted(folder.glob("dwell.data.*"))
    assert len(files) > 1
    merged, = json.loads(dwell("latency", "--json", *files).stdout)["groups"]
    assert merged["count"] == sum(group["count"] for file in files for group in groups_of(Recording(file))) == 100000


def test_without_the_option_the_report_suggests_it(backend, folder):
    with python_server() as (server, _):
        recording = backend.record(folder, "-p", server.pid, "--for", "100ms")
    assert "record with --requests" in recording.read("report")
    assert "--requests" in dwell("latency", "-i", recording.path, status=1).stderr


@pytest.mark.backends("perf", "poll")
def test_other_back_ends_say_what_is_needed(backend, folder):
    assert "needs the bpf back end" in backend.dwell("record", "--requests", "true", cwd=folder, status=1).stderr
