"""Decoding a full Intel PT trace of millions of branches, against perf."""
from collections.abc import Iterator
from pathlib import Path

import harness
from measure import Row, Skip, interleave, need, ratio, run
from pt import processor, stepping
from pt.recording import BRANCH_NS, Recorder, Style

BRANCHES = 30_000_000
LAPS_A_SAMPLE = 100
TARGET = 2


def write_trace(path: Path) -> int:
    """Repeats the packets of one lap of a stepped loop. Returns how many branches that makes."""
    log = stepping.step_through(harness.workload("pt_flow.cc", compiler="g++"), "plain")
    start, end = [n + 1 for n, entry in enumerate(log) if entry[0] == "syscall"][-3:-1]
    point = next(n for n in range((start + end) // 2, end) if log[n][0] == "point" and len(log[n][3]) < 16)
    lap = [entry for entry in log[point:end] + log[start:point] if entry[0] != "point"]
    recorder = Recorder(Style(sample_every=1, psb_bytes=0)).replay(log[:point])
    trace, (address, callers) = recorder.trace, log[point][2:]

    trace.synchronise(recorder.now, address)
    offset, trace.timing = len(trace.data), None
    recorder.replay(lap).trace.flush()
    packets, trace.timing = bytes(trace.data[offset:]), "tsc"
    laps = BRANCHES // len(lap)
    for count in range(laps):
        if count % LAPS_A_SAMPLE == 0:
            recorder.on_point(address, callers)
        trace.synchronise(recorder.now, address)
        trace.data += packets
        recorder.now += len(lap) * BRANCH_NS
    recorder.on_point(address, callers)
    path.write_bytes(recorder.contents())
    return laps * len(lap)


def rows(folder: Path) -> Iterator[Row]:
    perf, path = need("perf"), folder / "pt.data"
    if not processor.has_libipt():
        raise Skip("libipt is not installed")
    branches = write_trace(path)
    if "cost 0.0% of samples" not in run(harness.DWELL, "report", "--json", "-i", path).stdout:
        raise RuntimeError("dwell did not decode the whole trace")
    times = interleave(3, {
        "dwell": lambda: run(harness.DWELL, "script", "--no-inline", "-i", path, keep_output=False).cpu_s,
        "perf": lambda: run(perf, "script", "--no-inline", "--itrace=G", "-i", path, keep_output=False).cpu_s,
    })
    speed_up = ratio(times, "perf", "dwell")
    yield Row(f"Stacks from an Intel PT trace of {branches / 1e6:.0f} million branches; speed against perf",
              f"{speed_up:.1f}× ({min(times['dwell']):.2f} s)",
              f"`perf script --itrace=G` {min(times['perf']):.2f} s", f"{TARGET}×", speed_up >= TARGET)
