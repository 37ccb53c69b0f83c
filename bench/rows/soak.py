"""Long runs and crowds: nothing is lost, and memory stays level. SOAK_SECONDS shortens the long runs."""
import json
import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from harness import DWELL, started, workload
from measure import Row, need, need_root, run

SECONDS = int(os.environ.get("SOAK_SECONDS", 600))


def resident_mb(pid: int, field: str = "VmRSS") -> float:
    """Now, or with VmHWM at its peak."""
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"{field}:")[2].split()[0]) * 1024 / 1e6


def losses(path: Path) -> tuple[int, int, str]:
    report = json.loads(run(DWELL, "report", "--json", "-i", path).stdout)
    lost_ns = sum(thread["lost_ns"] for thread in report["threads"])
    return len(report["threads"]), lost_ns + report["lost_records"], \
        f"{lost_ns / 1e6:.0f} ms and {report['lost_records']} records lost"


def long_run(folder: Path, name: str, pid: int) -> Row:
    path = folder / "soak"
    with subprocess.Popen([DWELL, "record", "-q", "-o", str(path), "-p", str(pid)]) as dwell:
        time.sleep(SECONDS / 10)
        early_mb = resident_mb(dwell.pid)
        time.sleep(SECONDS * 0.9)
        late_mb = resident_mb(dwell.pid)
        dwell.send_signal(signal.SIGINT)
    threads, lost, text = losses(path)
    return Row(f"{SECONDS} s of {name} ({threads:,} threads)",
               f"{text}; {early_mb:.0f} MB at {SECONDS // 10} s, {late_mb:.0f} MB at the end; "
               f"a file of {path.stat().st_size / 1e6:.1f} MB", "", "no loss; level within 10%",
               not lost and late_mb <= 1.1 * early_mb)


def redis(folder: Path) -> Row:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with started(need("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", "", cwd=folder,
                 stdout=subprocess.DEVNULL) as server:
        time.sleep(1)
        with started("timeout", SECONDS + 5, need("redis-benchmark"), "-l", "-q", "-p", port, "-t", "set,get",
                     stdout=subprocess.DEVNULL) as load:
            row = long_run(folder, "redis-server under load", server.pid)
            load.terminate()
            return row


def storm(folder: Path) -> Row:
    with started("sh", "-c", "while :; do /bin/true; done") as shell:
        return long_run(folder, "a storm of short-lived processes", shell.pid)


def crowd(folder: Path, backend: str) -> Row:
    name = f"10,000 threads that each wake every 100 ms, on `{backend}`"
    path = folder / backend
    with started(workload("crowd.c"), 10000, 100000) as target:
        target.stdout.readline()
        began = time.monotonic()
        # The trailing command starts when the attach is complete.
        with started(DWELL, "record", "-q", "--backend", backend, "-o", path, "-p", target.pid, "--",
                     "sh", "-c", "echo; sleep 10", stderr=subprocess.PIPE) as dwell:
            dwell.stdout.readline()
            attach_s = time.monotonic() - began
            refusal = dwell.communicate()[1]
    if dwell.returncode:
        return Row(name, f"refuses: {refusal.strip().removeprefix('dwell: ')}", "", "works, or names the limit",
                   backend != "bpf")
    threads, lost, text = losses(path)
    return Row(name, f"attach in {attach_s:.2f} s; {threads:,} threads; {text}", "",
               "under 2 s; no loss" if backend == "bpf" else "works, or names the limit",
               threads == 10001 and (backend != "bpf" or attach_s < 2 and not lost))


def rows(folder: Path) -> Iterator[Row]:
    need_root()
    for backend in ("bpf", "perf", "poll"):
        yield crowd(folder, backend)
    yield redis(folder)
    yield storm(folder)
