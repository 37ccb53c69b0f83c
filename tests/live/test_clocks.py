"""Clocks that differ from the kernel's: time namespaces, and jitdumps that count cycles."""
import shutil
import subprocess

import pytest

from harness import Recording, dwell, record, started, weight_in, workload
from marks import needs_root, only_on_x86

counts_cycles = only_on_x86("only x86's time-stamp counter is converted")

pytestmark = needs_root
each_direction = pytest.mark.parametrize("offset_s", [5000, -5], ids=["ahead", "behind"])


def in_time_namespace(offset_s):
    command = ("unshare", "--time", "--fork", "--kill-child", f"--monotonic={offset_s}", f"--boottime={3 * offset_s}")
    if subprocess.run([*command, "true"], capture_output=True).returncode:
        pytest.skip("time namespaces cannot be made here")
    return command


def assert_names_follow_time(recording):
    stacks = recording.folded("--state", "running")
    assert weight_in(stacks, "run_first", "first_[j]") > 0 == weight_in(stacks, "run_first", "second_[j]")
    assert weight_in(stacks, "run_second", "second_[j]") > 0 == weight_in(stacks, "run_second", "first_[j]")


@each_direction
@pytest.mark.backends("bpf", "perf", "poll")
def test_dwell_in_a_time_namespace(folder, backend, offset_s):
    recording = record(folder, *backend.options, "--", workload("work_and_rest.c"), 1,
                       prefix=in_time_namespace(offset_s), timeout=60)
    rested_us = int(recording.stdout.split()[-1])
    assert weight_in(recording.folded(), "main", "rest") == pytest.approx(rested_us, rel=0.3)


@each_direction
def test_for_ends_a_recording_in_a_time_namespace(folder, offset_s):
    with started("sleep", 600) as sleeper:
        recording = record(folder, "-p", sleeper.pid, "--for", 1, prefix=in_time_namespace(offset_s), timeout=60)
    assert recording.report()["wall_ns"] > 0.1e9


@each_direction
def test_a_jitdump_from_a_time_namespace(folder, offset_s):
    assert_names_follow_time(record(folder, "--allow-stops", "--", *in_time_namespace(offset_s), workload("jit.c"),
                                    "dump"))


@counts_cycles
@pytest.mark.parametrize("mode", ["cycles-dump", "late-cycles-dump"])
def test_a_jitdump_that_counts_cycles(folder, mode):
    assert_names_follow_time(record(folder, "--allow-stops", "--", workload("jit.c"), mode))


@counts_cycles
@pytest.mark.skipif(not shutil.which("perf"), reason="perf is not installed")
def test_a_perf_data_names_no_reused_address_from_a_jitdump_that_counts_cycles(folder):
    subprocess.run(["perf", "record", "-q", "-N", "-k", "mono", "-e", "cpu-clock", "-g", "--no-bpf-event", "-o",
                    "perf.data", "--", workload("jit.c"), "cycles-dump"], cwd=folder, check=True, capture_output=True)
    stacks = Recording(folder / "perf.data").folded()
    assert stacks and weight_in(stacks, "first_[j]") == weight_in(stacks, "second_[j]") == 0
    done = dwell("report", "-i", folder / "perf.data")
    assert "another clock" in done.stdout + done.stderr
