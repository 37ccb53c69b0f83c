"""Services with a planted cause: the report's first lines name it, and waiting for work is listed as idle."""
import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

import services
from first_screen import first_lines, first_lines_despite_load, idle_share
from harness import started, wait_until, workload
from marks import EPOLL_WAIT
from services import clients, program, slow_upstream

pytestmark = pytest.mark.backends("bpf")


@pytest.fixture(scope="module")
def hot_row():
    """PostgreSQL, with eight clients that all update one row and two that have nothing to ask."""
    with tempfile.TemporaryDirectory(prefix="dwell-test-") as name:
        folder = Path(name)
        folder.chmod(0o777)
        (folder / "hot.sql").write_text("BEGIN;\nUPDATE stock SET n = n + 1;\nSELECT pg_sleep(0.002);\nEND;\n")
        with services.postgresql(folder) as (postmaster, connect):
            psql = [program("psql"), *connect, "-XAt", "postgres"]
            subprocess.run([*psql, "-c", "CREATE TABLE stock AS SELECT 0 AS n"], check=True)
            load = [program("pgbench"), *connect, "-n", "-c", 8, "-T", 600, "-f", folder / "hot.sql", "postgres"]
            with started(*load), started(*psql, stdin=subprocess.PIPE), started(*psql, stdin=subprocess.PIPE):
                wait_until(lambda: int(subprocess.check_output([*psql, "-c", "SELECT n FROM stock"])) > 20, "updates")
                yield postmaster


def test_the_postmaster_alone_says_that_its_children_were_left_out(backend, folder, hot_row):
    recording = backend.record(folder, "-p", hot_row.pid, "--for", "200ms")
    left_out = recording.report()["children_left_out"]
    assert left_out >= 8
    assert first_lines(recording).splitlines()[3].startswith(f"{left_out} child processes were left out")
    assert "--children" in first_lines(recording)


@pytest.mark.backends("bpf", "perf")
def test_postgresql_with_a_hot_row(backend, folder, hot_row):
    recording = backend.record(folder, "-p", hot_row.pid, "--children", "--for", 1)
    report = recording.report()
    if not report["has_wakers"]:
        pytest.skip("this machine refuses tracepoints")
    assert "contending for a lock or shared resource in ProcSleep" in first_lines(recording)
    assert idle_share(report, "ProcSleep") < 0.1
    for function in ("secure_read", "CheckpointerMain", "WalWriterMain", "BackgroundWriterMain"):
        assert idle_share(report, function) > 0.9, function
    assert "\n  postgres: checkpointer" in recording.read("report", "-n", 12)


def test_nginx_before_a_slow_upstream(backend, folder):
    with slow_upstream(0.05, b"HTTP/1.0 200 OK\r\nContent-Length: 3\r\n\r\nend") as upstream, \
            services.nginx(folder, upstream) as (master, port), \
            clients(1, port, b"GET / HTTP/1.1\r\nHost: a\r\n\r\n", b"end", 0.02):
        alone = backend.record(folder, "-p", master.pid, "--for", "200ms", name="alone.data")
        recording = backend.record(folder, "-p", master.pid, "--children", "--for", 1)
    assert "2 child processes were left out" in first_lines(alone)
    assert f"waiting for a reply from 127.0.0.1:{upstream}" in first_lines(recording)
    report = recording.report()
    assert idle_share(report, "sigsuspend") > 0.9
    # One worker has no client, and the other is between two requests for some of its time.
    assert 0.4 < idle_share(report, EPOLL_WAIT) < 0.9


def is_on_disk(folder):
    return subprocess.check_output(["stat", "-f", "-c", "%T", folder], text=True).strip() not in ("tmpfs", "ramfs")


def test_redis_that_syncs_each_write(backend, folder):
    if not is_on_disk(folder):
        pytest.skip("the temporary folder is in memory, where syncing takes no time")
    port = services.free_port()
    with services.server(folder, lambda: services.accepts(port), program("redis-server"), "--bind", "127.0.0.1",
                         "--port", port, "--save", "", "--appendonly", "yes", "--appendfsync", "always") as redis, \
            clients(2, port, b"SET a b\r\n", b"\r\n", 0.001):
        recording = backend.record(folder, "-p", redis.pid, "--for", 1)
    lines = first_lines_despite_load(recording)
    assert "waiting for the disk in fdatasync under flushAppendOnlyFile" in lines and ".aof" in lines
    report = recording.report()
    assert idle_share(report, EPOLL_WAIT) > 0.9 and idle_share(report, "bioProcessBackgroundJobs") > 0.9


def test_a_server_in_which_one_request_in_a_hundred_waits_for_an_upstream(backend, folder):
    with slow_upstream(0.05, b"\n") as upstream, \
            started(workload("causes/io.c"), "server", env={**os.environ, "UPSTREAM_PORT": str(upstream)}) as server, \
            clients(8, int(server.stdout.readline()), b"\n", b"\n", 0.005):
        recording = backend.record(folder, "-p", server.pid, "--for", 1)
    assert f"waiting for a reply from 127.0.0.1:{upstream} in check_stock" in first_lines(recording)
    report = recording.report()
    assert idle_share(report, "hear_client") > 0.9 and idle_share(report, "accept") > 0.9


def test_two_files_synced_from_one_call_site(backend, folder):
    if not is_on_disk(folder):
        pytest.skip("the temporary folder is in memory, where syncing takes no time")
    recording = backend.record(folder, "--", workload("causes/io.c"), "files")
    lines = first_lines_despite_load(recording)
    assert "waiting for the disk in fsync under save" in lines and f" {folder}/journal.db" in lines
    assert {target["name"] for target in recording.report()["targets"]} >= {
        f"{folder}/journal.db", f"{folder}/marker.db"}
    assert idle_share(recording.report(), "spare_thread") > 0.9


def test_a_file_lock_that_another_process_holds(backend, folder):
    recording = backend.record(folder, "--", workload("causes/io.c"), "file-lock")
    # The program's own threads hand the lock on to one another too.
    assert re.search(rf"the lock on {folder}/ledger.lock, held by (io \([\d.]+%\) and )?backup", first_lines(recording))
