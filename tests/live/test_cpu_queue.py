"""Why a thread had no CPU: its cgroup's quota, or a neighbour."""
import os
import re
import shutil

import pytest

from first_screen import first_lines
from harness import started, workload
from quotas import cgroup_below_a_quota

pytestmark = pytest.mark.core
ENDLESS = 10 ** 9


def weight(report, cause, by=""):
    return sum(row["weight"] for row in report["cpu_queue"] if row["cause"] == cause and row["by"].endswith(by))


@pytest.mark.backends("bpf", "bpf-no-wakers", "perf", "poll")
def test_a_quota_is_named_by_the_cgroup_that_has_it(backend, folder):
    with cgroup_below_a_quota() as (leaf, name), started(workload("crunch.c"), ENDLESS) as process:
        (leaf / "cgroup.procs").write_text(str(process.pid))
        recording = type(backend)(backend.name, 0).record(folder, "-p", process.pid, "--for", 1)
    report = recording.report()
    assert f"throttled by the quota of the cgroup /{name}" in first_lines(recording)
    assert weight(report, "throttled", f"/{name}") > 0.5 * report["threads"][0]["runnable_ns"] > 0


@pytest.mark.backends("bpf", "bpf-no-wakers")
def test_a_neighbour_on_the_same_cpu_is_named(backend, folder):
    pinned = ("taskset", "-c", min(os.sched_getaffinity(0)))
    with started(*pinned, shutil.copy(workload("crunch.c"), folder / "neighbour"), ENDLESS) as neighbour, \
            started(*pinned, workload("crunch.c"), ENDLESS) as process:
        recording = backend.record(folder, "-p", process.pid, "--for", 1)
    report = recording.report()
    assert [row["pid"] for row in report["cpu_queue"] if row["by"] == "neighbour"] == [neighbour.pid]
    assert weight(report, "busy") > 0.7 * report["threads"][0]["runnable_ns"]
    assert "quota" not in first_lines(recording)
    if weight(report, "busy", "neighbour") < weight(report, "busy") / 2:
        pytest.skip("other programs had more of that CPU than the neighbour, so the verdict may name those")
    assert re.search("waiting for a CPU.* neighbour", first_lines(recording))
