"""Cuts stacks in known ways, and asserts that the advice fits the cause."""
import os
import shutil
import subprocess

import pytest

from harness import as_nobody, record, started, workload
from toolchains import built


def heaviest_reason(recording):
    return recording.report("--state", "blocked")["stacks"]["incomplete"][0]


def cut(backend, folder, scene, *options):
    return heaviest_reason(backend.record(folder, *options, "--", workload("cut_stacks.c"), scene))


@pytest.mark.backends("bpf", "poll")
def test_code_without_a_table_is_told_to_get_one(backend, folder):
    assert "-fasynchronous-unwind-tables" in cut(backend, folder, "without_table")["fix"]


@pytest.mark.backends("poll")
def test_code_with_a_table_is_not_told_to_get_one(backend, folder):
    reason = cut(backend, folder, "by_other_register")
    assert "register that was not captured" in reason["reason"] and "--backend bpf" in reason["fix"]


@pytest.mark.backends("bpf")
def test_generated_code_outside_java_is_not_given_javas_flag(backend, folder):
    recording = backend.record(folder, "--", workload("cut_stacks.c"), "generated")
    assert "JIT code" in heaviest_reason(recording)["reason"]
    assert "PreserveFramePointer" not in recording.read("report")


@pytest.mark.backends("bpf")
def test_a_larger_depth_is_advised_only_where_there_is_one(backend, folder):
    assert "--user-depth" in cut(backend, folder, "deep", "--user-depth", 10)["fix"]
    assert cut(backend, folder, "deep")["fix"] == ""


def test_a_live_recording_is_not_told_to_use_symfs(folder):
    user = as_nobody() if os.geteuid() == 0 else {}
    libc = subprocess.check_output(["gcc", "-print-file-name=libc.so.6"], text=True).strip()
    copy = shutil.copy(libc, folder)
    with started(built("odd_frames.c", "gcc"), "say_ready", "getchar", stdin=subprocess.PIPE,
                 env={"LD_LIBRARY_PATH": folder}, **user) as process:
        process.stdout.readline()
        os.unlink(copy)  # Only root can still get its contents.
        recording = record(folder, "--backend", "poll", "-p", process.pid, "--for", "200ms", **user)
    assert "missing" in heaviest_reason(recording)["reason"] and "--symfs" not in recording.read("report")
