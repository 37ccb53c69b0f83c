"""Which processes -p, --children and --cgroup attach to."""
import contextlib
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import Recording, dwell, started, wait_until, wait_until_recording, weight_in, workload
from marks import needs_root

one_of_each_kind = pytest.mark.backends("bpf", "perf", "perf-user", "poll")


@contextlib.contextmanager
def server(program=None, **options):
    """The PIDs of a master and of its three descendants."""
    with started(program or workload("prefork.c"), **options) as master:
        yield master.pid, {int(master.stdout.readline()) for _ in range(3)}


def pids_in(document):
    return {thread["pid"] for thread in document["threads"]}


def stacks(*arguments):
    done = dwell("stacks", "--json", *arguments)
    return pids_in(json.loads(done.stdout)), done.stderr


@one_of_each_kind
def test_children_adds_the_descendants_that_exist(folder, backend):
    with server(**backend.user) as (master, workers):
        recording = backend.record(folder, "-p", master, "--children", "--for", "300ms")
    report = recording.report()
    assert pids_in(report) == {master, *workers} and report["threads"][0]["pid"] == master
    assert "left out" not in recording.stderr
    for worker in workers:
        assert weight_in(recording.folded("--pid", worker), "serve") > 0


@one_of_each_kind
def test_a_pid_alone_says_first_that_it_leaves_children_out(folder, backend):
    with server(**backend.user) as (master, _):
        recording = backend.record(folder, "-p", master, "--for", "100ms")
    assert pids_in(recording.report()) == {master}
    assert recording.stderr.startswith("dwell: 3 child processes are left out; add --children")


@one_of_each_kind
def test_a_name_is_every_such_process_with_its_descendants(folder, backend):
    program = shutil.copy(workload("prefork.c"), folder / f"a-long-name-for-server-{os.getpid()}")
    namesake = shutil.copy(program, f"{program}-other")  # The kernel cuts both names to the same 15 bytes.
    with server(program, **backend.user) as first, server(program, **backend.user) as second, server(namesake):
        recording = backend.record(folder, "-p", program.name, "--for", "200ms")
    assert pids_in(recording.report()) == {first[0], *first[1], second[0], *second[1]}


@needs_root
def test_stacks_takes_children_and_names(folder):
    program = shutil.copy(workload("prefork.c"), folder / f"Srv{os.getpid()}")
    with server(program) as (master, workers), server() as (other, _):
        assert stacks("-p", master, "--children") == stacks("-p", program.name) == ({master, *workers}, "")
        pids, messages = stacks("-p", f"{other},{program.name}")
        assert pids == {other, master, *workers} and "3 child processes are left out" in messages
        assert f"did you mean '{program.name}'" in dwell("stacks", "-p", program.name.lower(), status=2).stderr


@one_of_each_kind
@pytest.mark.parametrize("reaped", [False, True], ids=["zombie", "gone"])
def test_an_exited_pid_costs_the_others_nothing(folder, backend, reaped):
    with server(**backend.user) as (_, workers), subprocess.Popen(["true"], **backend.user) as exited:
        os.waitid(os.P_PID, exited.pid, os.WEXITED | os.WNOWAIT)
        if reaped:
            exited.wait()
        living = min(workers)
        recording = backend.record(folder, "-p", f"{exited.pid},{living}", "--for", "200ms")
        shown = backend.dwell("stacks", "-p", f"{exited.pid},{living}")
    assert weight_in(recording.folded("--pid", living), "serve") > 0 and "serve" in shown.stdout
    assert f"process {exited.pid} has exited" in recording.stderr


@pytest.fixture(params=["pids", "name=systemd"])
def version_1_cgroup(request):
    """A new cgroup with one below it, in a hierarchy that has a controller or in one that has only a name."""
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    roots = [mount[1] for mount in mounts if mount[2] == "cgroup" and request.param in mount[3].split(",")]
    if not roots or not os.access(roots[0], os.W_OK):
        pytest.skip(f"no writable cgroup v1 hierarchy has {request.param}")
    group = Path(roots[0], f"dwell-test-{os.getpid()}")
    (group / "below").mkdir(parents=True)
    yield group
    for directory in (group / "below", group):
        wait_until(lambda: not (directory / "tasks").read_text(), "an empty cgroup")
        directory.rmdir()


@pytest.mark.backends("bpf", "perf", "poll")
def test_a_cgroup_of_version_1_with_a_process_that_joins_later(folder, backend, version_1_cgroup):
    group, path = version_1_cgroup, folder / "dwell.data"
    with server(**backend.user) as (_, workers):
        member, newcomer, _outsider = workers
        (group / "below/cgroup.procs").write_text(str(member))
        with started(*backend.command("record", "-q", "-o", path, "--cgroup", f"/{group.name}"),
                     **backend.user) as recorder:
            wait_until_recording(path)
            (group / "cgroup.procs").write_text(str(newcomer))
            wait_until_recording(path, threads=2)
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait(60) == 0
    recording = Recording(path)
    assert pids_in(recording.report()) == {member, newcomer}
    for pid in (member, newcomer):
        assert weight_in(recording.folded("--pid", pid), "serve") > 0
