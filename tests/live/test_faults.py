"""Whatever happens to dwell, the target is unharmed, what was flushed opens, and losses are declared."""
import contextlib
import os
import random
import re
import resource
import signal
import statistics
import subprocess
import time
from pathlib import Path

import pytest

from harness import (Recording, assert_time_adds_up, dwell, started, wait_until, wait_until_recording, weight_in,
                     workload)
from steal import stolen_us


@contextlib.contextmanager
def heartbeat(backend, *arguments):
    """A target that must still be running freely, and must end well, when the block is left."""
    with started(workload("heartbeat.c"), *arguments, stdin=subprocess.PIPE, **backend.user) as target:
        assert target.stdout.readline()
        yield target
        assert "TracerPid:\t0\n" in Path(f"/proc/{target.pid}/status").read_text()
        target.communicate(timeout=60)
        assert target.returncode == 0


def attach(backend, path, target, *arguments, **options):
    command = backend.command("record", "-o", path, "-p", target.pid, *arguments)
    return started(*command, stderr=subprocess.PIPE, **backend.user, **options)


def limit(kind, value):
    return lambda: resource.setrlimit(kind, (value, value))


def test_a_killed_recorder_leaves_all_but_the_last_second_with_names(backend, folder):
    path = folder / "data"
    with heartbeat(backend) as target, attach(backend, path, target) as recorder:
        wait_until_recording(path)
        seen_s, seen_at = Recording(path).report()["wall_ns"] / 1e9, time.monotonic()
        time.sleep(1.7)
        recorder.kill()
        recorded_s = seen_s + time.monotonic() - seen_at
        recorder.wait()

    report, stacks = Recording(path).report(), Recording(path).folded()
    assert_time_adds_up(report, lost_allowed=True)
    for thread in report["threads"]:
        assert (thread["wall_ns"] - thread["lost_ns"]) / 1e9 > recorded_s - 1, thread
    assert weight_in(stacks, "start_thread", "idler") / 1e6 > recorded_s - 1
    assert weight_in(stacks, "main", "beat") > 0
    assert re.search("killed|cut|unfinished|ends early", Recording(path).read("report"))


def test_a_kill_at_any_moment_leaves_the_target_alone(backend, folder):
    moments = random.Random(1)
    with heartbeat(backend) as target:
        for _ in range(8):
            with attach(backend, folder / "data", target):
                time.sleep(moments.uniform(0, 0.4))
            assert dwell("report", "-i", folder / "data", status=None).returncode in (0, 1)


@pytest.mark.backends("bpf")
def test_no_bpf_program_outlives_a_killed_recorder(backend, folder):
    with heartbeat(backend) as target, attach(backend, folder / "data", target) as recorder:
        wait_until_recording(folder / "data")
        held = ""
        for path in Path(f"/proc/{recorder.pid}/fdinfo").iterdir():
            with contextlib.suppress(FileNotFoundError):  # It keeps opening and closing files.
                held += path.read_text()
    programs = set(re.findall(r"prog_id:\s+(\d+)", held))

    def is_loaded(number):
        return subprocess.run(["/usr/sbin/bpftool", "prog", "show", "id", number], capture_output=True).returncode == 0
    assert len(programs) >= 5
    wait_until(lambda: not any(map(is_loaded, programs)), "the programs go")


def test_a_command_runs_on_when_dwell_is_killed(backend, folder):
    command = backend.command("record", "-o", folder / "data", "--", "sh", "-c", "echo begun; read line; echo $line")
    with started(*command, stdin=subprocess.PIPE, **backend.user) as recorder:
        assert recorder.stdout.readline() == "begun\n"
        recorder.kill()
        recorder.wait()
        print("lived", file=recorder.stdin, flush=True)
        assert recorder.stdout.readline() == "lived\n"


def test_a_full_disk_ends_the_recording_and_keeps_what_fitted(backend, folder):
    path = folder / "data"
    with heartbeat(backend) as target, attach(backend, path, target,
                                              preexec_fn=limit(resource.RLIMIT_FSIZE, 4000)) as recorder:
        assert recorder.wait(60) == 1
        assert re.fullmatch(f"dwell: {path}: .*File too large.*-o\n", recorder.stderr.read())
    assert_time_adds_up(Recording(path).report(), lost_allowed=True)

    full = backend.dwell("record", "-o", "/dev/full", "--", "sh", "-c", "sleep 0.5; echo finished", status=1)
    assert full.stdout == "finished\n" and "No space left" in full.stderr


def test_a_closed_pipe_is_an_error_and_not_a_death(backend, folder):
    with heartbeat(backend) as target, attach(backend, "-", target) as recorder:
        recorder.stdout.close()
        assert recorder.wait(60) == 1
        assert "Broken pipe" in recorder.stderr.read()


def test_a_stopped_target_stays_stopped(backend, folder):
    with heartbeat(backend) as target:
        target.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, target.pid, os.WSTOPPED)
        recording = backend.record(folder, "-p", target.pid, "--for", "300ms")
        assert "State:\tT" in Path(f"/proc/{target.pid}/status").read_text()
        target.send_signal(signal.SIGCONT)

    assert_time_adds_up(recording.report())
    assert all(thread["blocked_ns"] == thread["wall_ns"] for thread in recording.report()["threads"])
    assert weight_in(recording.folded(), "_start", "main") > 200000 - stolen_us()


def test_a_target_that_execs_during_attach_gets_no_wrong_stack(backend, folder):
    with heartbeat(backend, "exec") as target:
        recording = backend.record(folder, "-p", target.pid, "--for", "600ms")
    stacks = recording.folded()

    assert_time_adds_up(recording.report())
    assert weight_in(stacks, "_start", "main", "beat") > 100000
    assert all(stack[1] == "[truncated]" or stack[stack.index("beat") - 1] == "main"
               for stack in stacks if "beat" in stack)


def test_a_target_that_exits_during_attach_is_recorded_or_named(backend, folder):
    for life_s in (0.01, 0.05, 0.1, 0.15, 0.2, 0.3):
        with started("sleep", life_s, **backend.user) as target:
            done = backend.dwell("record", "-o", folder / "data", "-p", target.pid, status=None, timeout=30)
        if done.returncode:
            assert done.returncode == 1 and str(target.pid) in done.stderr, done.stderr
        else:
            assert Recording(folder / "data").report()["backend"] == backend.name


@pytest.mark.parametrize("kind, value, cause", [(resource.RLIMIT_MEMLOCK, 0, "locked memory|ulimit -l|mlock"),
                                                (resource.RLIMIT_NOFILE, 16, "open files"),
                                                (resource.RLIMIT_NOFILE, 64, "open files")])
def test_low_limits_are_lived_with_or_named(backend, folder, kind, value, cause):
    with heartbeat(backend) as target:
        done = backend.dwell("record", "-o", folder / "data", "-p", target.pid, "--for", "400ms", status=None,
                             preexec_fn=limit(kind, value))
    if done.returncode:
        assert done.returncode == 1 and re.search(cause, done.stderr), done.stderr
    else:
        assert_time_adds_up(Recording(folder / "data").report())
        idle_us = weight_in(Recording(folder / "data").folded(), "idler")
        assert idle_us > 300000 - stolen_us() or re.search(cause, done.stderr)


@pytest.mark.backends("bpf")
def test_overload_thins_the_stacks_and_loses_nothing(backend, folder):
    recording = backend.record(folder, "--wait-threshold", "0", "--", workload("pingpong.c"), 200000)
    stacks = recording.folded("--state", "blocked,runnable")

    assert_time_adds_up(recording.report())
    assert re.search("raised the wait threshold|sampled less often", recording.stderr)
    assert weight_in(stacks, "ping") + weight_in(stacks, "pong") > 0.8 * sum(stacks.values())


@pytest.mark.backends("bpf")
@pytest.mark.parametrize("options, is_sampled", [([], True), (["--wait-threshold", "1ms"], False)])
def test_a_running_target_is_spared_while_the_cpus_are_all_in_use(backend, folder, options, is_sampled):
    cpus = os.cpu_count()
    if cpus > 4:
        pytest.skip("with so many CPUs, its waits would be more than any threshold allows")
    with contextlib.ExitStack() as running:
        for _ in range(3 * cpus):
            running.enter_context(started("sh", "-c", "while :; do :; done"))
        brief, long = (running.enter_context(started(workload("crowd.c"), threads, sleep_us))
                       for threads, sleep_us in [(4 * cpus, 3000), (1, 40000)])
        assert brief.stdout.readline() and long.stdout.readline()
        recording = backend.record(folder, *options, "-p", f"{brief.pid},{long.pid}", "--for", 2)

    def sleeps_ms(target):
        samples = dwell("script", "-i", recording.path, "--pid", target.pid, "--state", "blocked").stdout.split("\n\n")
        return [int(re.search(r"(\d+) wall-time", sample)[1]) / 1e6 for sample in samples if " member " in sample]

    assert ("to slow the target less" in recording.stderr) == is_sampled
    assert_time_adds_up(recording.report())
    assert (statistics.mean(sleeps_ms(brief)) > 6) == is_sampled
    # The first and the last are cut by the recording's ends.
    assert min(sleeps_ms(long)[1:-1]) > 39


def test_rotated_files_stand_alone_and_merge(backend, folder):
    with heartbeat(backend) as target:
        backend.dwell("record", "-o", folder / "all", "--rotate", "500ms", "--for", "2.2", "-p", target.pid)
        backend.dwell("record", "-o", folder / "few", "--rotate", "200ms", "--keep", 2, "--for", 1, "-p", target.pid)
    parts = [Recording(path) for path in sorted(folder.glob("all.*"))]
    others = [word for part in parts[1:] for word in ("-i", part.path)]
    merged = parts[0].report(*others)

    assert len(parts) >= 2 and len(list(folder.glob("few.*"))) == 2
    for part in parts:
        assert_time_adds_up(part.report(), carried_ns=50e6 + stolen_us() * 1000)
    assert all(weight_in(part.folded(), "start_thread", "idler") > 0 for part in parts)
    assert_time_adds_up(merged)
    assert len(merged["threads"]) == 2
    for thread in merged["threads"]:
        assert thread["wall_ns"] == pytest.approx(merged["wall_ns"], rel=0.02)
