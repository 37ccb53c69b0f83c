"""Causes of waits that need a quiet machine, or version 2's memory controller."""
from pathlib import Path

import pytest

from backends import IS_EMULATED
from harness import record, workload

pytestmark = [pytest.mark.core, pytest.mark.skipif(not IS_EMULATED, reason="runs only under ./dev test --vm")]


def test_a_sleeper_on_an_idle_machine_waits_only_for_a_cpu_to_wake(folder):
    report = record(folder, "--backend", "bpf", "--", workload("work_and_rest.c"), 3).report()
    causes = {row["cause"] for row in report["cpu_queue"]}
    assert "wake-up" in causes and "throttled" not in causes


def test_a_process_over_its_memory_limit_waits_for_reclaim(folder):
    Path("/sys/fs/cgroup/cgroup.subtree_control").write_text("+memory")
    group = Path("/sys/fs/cgroup/short-of-memory")
    group.mkdir()
    (group / "memory.high").write_text("8M")
    hog = f"echo $$ >{group}/cgroup.procs; exec dd if=/dev/zero of=/dev/null bs=9M count=1"
    recording = record(folder, "--backend", "bpf", "--", "sh", "-c", f"timeout 5 sh -c '{hog}'; true")
    group.rmdir()
    assert recording.report("--comm", "dd")["waits"][0]["kind"] == "reclaim"
