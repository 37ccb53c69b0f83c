"""What recording and pushing cost real servers under a steady, saturating load."""
import contextlib
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import services
from harness import DWELL, started
from measure import Row, cpu_seconds, interleave, margin, need, need_root, ratio, run, slowdown, within
from rows.soak import resident_mb
from stores import Pyroscope

CLIENTS = 16
PUSHING_S = 45


def redis(folder: Path, running: contextlib.ExitStack) -> int:
    port = services.free_port()
    server = running.enter_context(services.server(folder, lambda: services.accepts(port), need("redis-server"),
                                                   "--bind", "127.0.0.1", "--port", port, "--save", ""))
    running.enter_context(started(need("redis-benchmark"), "-q", "-c", CLIENTS, "-n", 2 * 10**9, "-p", port, "-t",
                                  "set", stdout=subprocess.DEVNULL))
    return int(server.pid)


def nginx(folder: Path, running: contextlib.ExitStack) -> int:
    master, port = running.enter_context(services.nginx(folder, services.free_port()))
    running.enter_context(started(need("wrk"), "-t1", f"-c{CLIENTS}", "-d1h", f"http://127.0.0.1:{port}/nginx.conf"))
    return int(master.pid)


def postgresql(folder: Path, running: contextlib.ExitStack) -> int:
    postmaster, connect = running.enter_context(services.postgresql(folder))
    run(services.program("pgbench"), *connect, "-i", "postgres")
    running.enter_context(started(services.program("pgbench"), *connect, "-nS", "-c", CLIENTS, "-T", 3600, "postgres"))
    return int(postmaster.pid)


def under(*profiler: object) -> Callable[[], float]:
    """A load's requests are all alike, so the bytes on loopback count them."""
    return slowdown(lambda: int(Path("/sys/class/net/lo/statistics/rx_bytes").read_text()), *profiler,
                    window_s=0.2, settling_s=0.75)


def throughput_rows(folder: Path, name: str, pid: int) -> Iterator[Row]:
    pids = ",".join([str(pid), *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()])
    with Pyroscope() as store:
        times = interleave(35, {
            "alone": lambda: 1,
            "record": under(DWELL, "record", "-q", "-p", pids, "-o", folder / "dwell.data"),
            "push": under(DWELL, "record", "-q", "-p", pids, *store.options),
            "perf": under(need("perf"), "record", "-qNB", "--no-bpf-event", "-o", folder / "perf.data", "-p", pids,
                          "-F", 999, "-e", "cpu-clock", "--switch-events", "--call-graph", "dwarf"),
        }, within(0.01, "alone"))

    def lost(contender: str) -> str:
        return f"{1 - ratio(times, 'alone', contender):.1%} ± {margin(times, 'alone', contender):.1%}"

    for contender, what, target in [("record", "by default", 0.03), ("push", "when pushing", 0.01)]:
        yield Row(f"{name}: throughput lost {what}", lost(contender), f"perf: {lost('perf')}" * (contender == "record"),
                  f"≤ {target:.0%}", 1 - ratio(times, "alone", contender) <= target)


def pushing_row(name: str, pid: int) -> Row:
    with Pyroscope() as store, started(DWELL, "record", "-q", "-p", pid, "--children", *store.options) as dwell:
        time.sleep(1)
        before_s = cpu_seconds(dwell.pid)
        time.sleep(PUSHING_S)
        share, size_mb = (cpu_seconds(dwell.pid) - before_s) / PUSHING_S, resident_mb(dwell.pid, "VmHWM")
    sent_kb = sum(len(request.body) for request in store.stored) / len(store.stored) / 1000
    return Row(f"{name}: the pushing recorder", f"{share:.2%} of a core, {size_mb:.0f} MB; {sent_kb:.0f} kB a profile",
               "", "under 1%, under 100 MB", share < 0.01 and size_mb < 100)


def rows(folder: Path) -> Iterator[Row]:
    need_root()
    os.environ["no_proxy"] = "*"
    for name, start in [("Redis", redis), ("nginx", nginx), ("PostgreSQL", postgresql)]:
        with contextlib.ExitStack() as running:
            pid = start(folder, running)
            time.sleep(2)
            yield from throughput_rows(folder, name, pid)
            yield pushing_row(name, pid)
