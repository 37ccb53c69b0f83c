"""Programs with a planted cause: the report's first lines name it, and waiting for work is listed as idle."""
import shutil
import subprocess

import pytest

from first_screen import first_lines, idle_share
from harness import NO_FRAME_POINTERS, WORKLOADS, workload

pytestmark = pytest.mark.backends("bpf")


def assert_bystanders_are_idle(report):
    for function in ("spare_thread", "chore_thread", "main"):
        assert idle_share(report, function) > 0.9, function


@pytest.mark.parametrize("scenario, cause, waiting_for_work", [
    ("greedy", "pool_enter", ()),
    ("semaphore", "find_seat", ("render_thread", "channel_out")),
    ("sleep", "try_again_later", ("delivery_thread", "channel_out")),
    ("oracle", "ask_oracle", ("source_thread",)),
    ("pipeline", "transcode", ("last_stage",)),
    ("holder", "reload_cache", ("look_up_thread", "channel_out")),
    ("turns", "checksum", ("turn_thread",))])
def test_threads_that_hold_one_another_up(backend, folder, scenario, cause, waiting_for_work):
    recording = backend.record(folder, "--", workload("causes/threads.c"), scenario)
    assert cause in first_lines(recording)
    report = recording.report()
    assert_bystanders_are_idle(report)
    assert not waiting_for_work or idle_share(report, *waiting_for_work) > 0.8


@pytest.mark.backends("bpf", "perf", "perf-user", "poll")
def test_one_pooled_connection_beside_an_unrelated_busy_thread(backend, folder):
    recording = backend.record(folder, "--", workload("causes/threads.c"), "pool")
    report = recording.report()
    assert report["verdict"]["findings"][0]["call_site"] == "pool_enter"
    assert report["verdict"]["text"].split(". ")[0] in first_lines(recording)
    assert " in pool_enter under pool_user" in recording.stderr
    assert_bystanders_are_idle(report)


def test_the_same_without_symbols(backend, folder):
    program = workload("causes/threads.c", (*NO_FRAME_POINTERS, "-s"))
    recording = backend.record(folder, "--", program, "pool")
    assert "contending for a lock or shared resource in threads+0x" in first_lines(recording)
    report = recording.report()
    # An idle thread that wakes may wait a moment for the condition's mutex, which rightly makes a third, tiny row.
    conditions = [wait for wait in report["waits"]
                  if wait["function"] == "pthread_cond_wait" and wait["weight"] > report["weight"] / 100]
    assert sorted(wait["idle"] for wait in conditions) == [False, True]
    assert recording.read("report").split("\nLocks\n")[1].split("\n\n")[0].count(" threads\n") == 1


@pytest.mark.skipif(not shutil.which("javac"), reason="Java is not installed")
def test_java_threads_behind_one_monitor(backend, folder):
    subprocess.run(["javac", "-d", folder, WORKLOADS / "causes/Monitor.java"], check=True)
    recording = backend.record(folder, "--", "java", "Monitor")
    assert "waiting for a lock in Monitor.post" in first_lines(recording)
    assert idle_share(recording.report(), "java.util.concurrent.ThreadPoolExecutor.getTask") > 0.9
    assert "\nLocks\n" not in recording.read("report")
