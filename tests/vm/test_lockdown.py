"""A guest that has booted with lockdown=confidentiality, and has neither tracefs nor securityfs mounted."""
import subprocess
from pathlib import Path

import pytest

from backends import IS_EMULATED
from harness import as_nobody, dwell, record, weight_in, workload

pytestmark = pytest.mark.skipif(not IS_EMULATED or "lockdown=" not in Path("/proc/cmdline").read_text(),
                                reason="runs only under scripts/vm-test --lockdown")
TAINTED_BY_OOPS_OR_WARNING = 1 << 7 | 1 << 9


@pytest.fixture(autouse=True)
def unharmed_kernel():
    yield
    assert not int(Path("/proc/sys/kernel/tainted").read_text()) & TAINTED_BY_OOPS_OR_WARNING


def test_recording_works_and_blames_lockdown_for_what_is_missing(folder):
    recording = record(folder, "--syscalls", 10, "--", workload("work_and_rest.c"), 1)
    assert recording.report()["backend"] == "perf"
    assert weight_in(recording.folded(), "main", "rest") > 0
    notes = [note for note in recording.report()["notes"] if "wakers" in note or "system calls" in note]
    assert len(notes) == 2 and all("lockdown=confidentiality" in note and "sudo" not in note for note in notes)


def test_an_ordinary_user_is_not_sent_to_sudo_for_system_calls(folder):
    notes = record(folder, "--syscalls", 10, "true", **as_nobody()).report()["notes"]
    assert ["lockdown=confidentiality" in note for note in notes if "system calls" in note] == [True]


@pytest.mark.parametrize("options", [("--backend", "bpf"), ("-e", "sched:sched_wakeup")], ids=["bpf", "tracepoint"])
def test_what_it_forbids_is_refused_by_its_name(folder, options):
    refusal = dwell("record", *options, "true", cwd=folder, status=1).stderr
    assert "lockdown=confidentiality" in refusal and "sudo" not in refusal


def test_check_names_it_with_securityfs_too():
    subprocess.run(["mount", "-t", "securityfs", "securityfs", "/sys/kernel/security"], check=True)
    assert "lockdown=confidentiality" in dwell("check", status=None).stdout
