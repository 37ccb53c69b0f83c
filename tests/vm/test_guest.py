"""What needs a machine of its own: older kernels, recording everything, sysctls and CPU hotplug."""
import contextlib
import os
import subprocess
import time
from pathlib import Path

import pytest

from backends import IS_EMULATED
from harness import (Recording, as_nobody, dwell, record, started, wait_until, wait_until_recording, weight_in,
                     whole_share, workload)
from marks import IS_ARM64

pytestmark = [pytest.mark.core, pytest.mark.skipif(not IS_EMULATED, reason="runs only under ./dev test --vm")]
privileged = pytest.mark.backends("bpf", "perf")


@contextlib.contextmanager
def setting(path, value):
    before = Path(path).read_text()
    Path(path).write_text(str(value))
    try:
        yield
    finally:
        Path(path).write_text(before)


def sysctl(name, value):
    return setting(f"/proc/sys/kernel/{name}", value)


def cpu_online(cpu, online=True):
    return setting(f"/sys/devices/system/cpu/cpu{cpu}/online", int(online))


@contextlib.contextmanager
def worker(*prefix, **options):
    with started(*prefix, workload("work_and_rest.c"), **options) as process:
        assert process.stdout.readline() == "ready\n"
        yield process


def assert_sees_both_states(stacks):
    assert weight_in(stacks, "main", "work") > 0
    assert weight_in(stacks, "main", "rest", "clock_nanosleep") > 0


def assert_rest_is_right(recording, stacks):
    """The workload's last line is how long it rested by its own clock."""
    assert weight_in(stacks, "main", "rest") == pytest.approx(int(recording.stdout.split()[-1]), rel=0.1)


def pids(recording):
    return {thread["pid"] for thread in recording.report()["threads"]}


def test_bpf_takes_waits_through_the_kprobe(folder):
    assert b"btf_trace_sched_exit_tp" not in Path("/sys/kernel/btf/vmlinux").read_bytes()
    recording = record(folder, "--", workload("work_and_rest.c"), 3)
    stacks = recording.folded()
    assert recording.report()["backend"] == "bpf"
    assert_sees_both_states(stacks)
    assert_rest_is_right(recording, stacks)
    assert weight_in(stacks, "rest", "do_nanosleep_[k]", "schedule_[k]") > 0.8 * weight_in(stacks, "rest")
    assert whole_share(stacks) > 0.9


@privileged
def test_all_processes(folder, backend):
    with worker() as process:
        recording = backend.record(folder, "-a", "-F", 199, "--for", 2)
    assert {1, os.getpid(), process.pid} <= pids(recording)
    assert_sees_both_states(recording.folded("--pid", process.pid))


@privileged
def test_a_cgroup_and_those_below_it(folder, backend):
    group = Path("/sys/fs/cgroup", backend.name)
    (group / "below").mkdir(parents=True)
    with worker() as member, worker() as lower_member, worker():
        (group / "cgroup.procs").write_text(str(member.pid))
        (group / "below/cgroup.procs").write_text(str(lower_member.pid))
        recording = backend.record(folder, "--cgroup", group, "-F", 199, "--for", 2)
    assert pids(recording) == {member.pid, lower_member.pid}
    assert_sees_both_states(recording.folded("--pid", lower_member.pid))


@privileged
def test_a_cgroup_of_version_1(folder, backend):
    root = folder / "hierarchy"
    root.mkdir()
    subprocess.run(["mount", "-t", "cgroup", "-o", f"none,name={backend.name}", "cgroup", root], check=True)
    (root / "service").mkdir()
    with worker() as member, worker():
        (root / "service/cgroup.procs").write_text(str(member.pid))
        recording = backend.record(folder, "--cgroup", root / "service", "-F", 199, "--for", 1)
    subprocess.run(["umount", root], check=True)
    assert pids(recording) == {member.pid}


@privileged
def test_a_rotated_cgroup_is_one_run_across_a_restart(folder, backend):
    def rotate_thrice():
        count = len(list(folder.glob("part.*")))
        wait_until(lambda: len(list(folder.glob("part.*"))) >= count + 3, "three more files", 180)

    group = Path("/sys/fs/cgroup", f"restarted-{backend.name}")
    group.mkdir()
    members = set()
    with started(*backend.command("record", "-q", "--cgroup", group, "-F", 99, "--rotate", "1s", "-o",
                                  folder / "part")) as recorder:
        for _ in range(2):
            with worker() as member:
                (group / "cgroup.procs").write_text(str(member.pid))
                members.add(member.pid)
                rotate_thrice()
            time.sleep(3)
        recorder.terminate()
        assert recorder.wait(120) == 0
    first, *later = sorted(folder.glob("part.*"))
    merged = Recording(first).report(*later)
    assert merged["runs"] == 1
    assert sorted(thread["pid"] for thread in merged["threads"]) == sorted(members)


@pytest.mark.parametrize("level,chosen", [(1, "perf"), (2, "perf"), (3, "poll")])
def test_an_ordinary_user_gets_a_profile_at_each_paranoid_level(folder, level, chosen):
    with sysctl("perf_event_paranoid", level):
        recording = record(folder, "--", workload("work_and_rest.c"), 3, **as_nobody())
    stacks = recording.folded()
    assert recording.report()["backend"] == chosen
    assert_rest_is_right(recording, stacks)
    assert weight_in(stacks, *(["[running]"] if chosen == "poll" else ["main", "work"])) > 0
    if level == 1:
        assert weight_in(stacks, "rest", "do_nanosleep_[k]") > 0


def test_hidden_kernel_addresses_are_explained(folder):
    with sysctl("kptr_restrict", 2):
        recording = record(folder, "--backend", "perf", "--", workload("work_and_rest.c"), 1)
    assert "kptr_restrict" in recording.stderr + recording.read("report")
    assert_sees_both_states(recording.folded())


@pytest.mark.parametrize("level", [2, 3])
def test_under_yama_a_command_and_its_orphans_are_read(folder, level):
    orphan = f"({workload('work_and_rest.c')} 3 &) | cat"
    with sysctl("yama/ptrace_scope", 1), sysctl("perf_event_paranoid", level):
        recording = record(folder, "--", "sh", "-c", orphan, **as_nobody())
    assert_rest_is_right(recording, recording.folded())


@pytest.mark.parametrize("command", [("record", "--for", 1), ("stacks",)], ids=["record", "stacks"])
def test_under_yama_a_refused_attach_is_explained(folder, command):
    with sysctl("yama/ptrace_scope", 1), sysctl("perf_event_paranoid", 3), worker(**as_nobody()) as process:
        done = dwell(*command, "-p", process.pid, status=1, cwd=folder, **as_nobody())
    assert "ptrace_scope" in done.stderr and "sudo" in done.stderr


@privileged
def test_a_gap_in_the_online_cpus(folder, backend):
    with cpu_online(2), cpu_online(3), cpu_online(1, False):
        assert Path("/sys/devices/system/cpu/online").read_text() == "0,2-3\n"
        recording = backend.record(folder, "--", "taskset", "-c", 3, workload("work_and_rest.c"), 3)
    stacks = recording.folded()
    assert_sees_both_states(stacks)
    assert_rest_is_right(recording, stacks)


@privileged
def test_a_cpu_that_comes_online_during_the_recording(folder, backend):
    script = f"echo ready; read go; exec taskset -c 2 {workload('work_and_rest.c')} 3"
    command = backend.command("record", "-o", folder / "dwell.data", "--", "sh", "-c", script)
    with started(*command, stdin=subprocess.PIPE) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        with cpu_online(2):
            time.sleep(2)  # No event tells of a new CPU: dwell has to look for it.
            output = recorder.communicate("go\n", timeout=120)[0]
    assert recorder.returncode == 0
    recording = Recording(folder / "dwell.data", output)
    stacks = recording.folded()
    assert_sees_both_states(stacks)
    assert_rest_is_right(recording, stacks)


# Each look at the uncached share is a round trip through the 9p and 9pnet modules.
IN_MODULES = ("sh", "-c", "for i in $(seq 40); do : </exchange/command; done")


def assert_names_modules(stacks):
    assert weight_in(stacks, "v9fs_file_open_[k]", "p9_client_rpc_[k]") > 0


@privileged
def test_kernel_modules_have_names(folder, backend):
    assert_names_modules(backend.record(folder, "--", *IN_MODULES).folded())


def test_a_perf_data_of_this_kernel_has_its_names_and_its_modules(folder):
    if not Path("/usr/bin/perf").exists():
        pytest.skip("linux-perf is not installed")
    subprocess.run(["perf", "record", "-g", "-N", "--no-bpf-event", "-c", "1", "-e", "context-switches", "--",
                    *IN_MODULES], cwd=folder, check=True)
    stacks = Recording(folder / "perf.data").folded()
    assert weight_in(stacks, "do_el0_svc_[k]" if IS_ARM64 else "do_syscall_64_[k]") > 0
    assert_names_modules(stacks)


@privileged
def test_another_listeners_mapping_records_are_left_alone(folder, backend):
    with started(*backend.command("record", "-q", "-a", "-F", 19, "-o", folder / "dwell.data")):
        wait_until_recording(folder / "dwell.data")
        mappings, with_build_id = map(int, subprocess.check_output([workload("watch_mappings.c")]).split())
    assert mappings > 0 and with_build_id == 0
