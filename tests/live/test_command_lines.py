"""Command lines and titles of processes, and the names of their binaries."""
import json
import os
import shutil
from pathlib import Path

import pytest

import services
from harness import NO_FRAME_POINTERS, started, wait_until, workload
from hung import asleep

one_of_each_kind = pytest.mark.backends("bpf", "perf", "perf-user", "poll")
WITH_ROOM_FOR_TITLES = {"ROOM": "secret " * 20, **os.environ}


def commands(recording):
    return {process["pid"]: process["command"] for process in recording.report()["processes"]}


@pytest.mark.core
@one_of_each_kind
def test_each_process_has_its_own_arguments(folder, backend):
    script = "sleep 0.41 &\nsleep 0.42; wait"
    assert set(commands(backend.record(folder, "sh", "-c", script)).values()) == {
        "sh -c sleep 0.41 & sleep 0.42; wait", "sleep 0.41", "sleep 0.42"}


@one_of_each_kind
def test_a_brief_program_never_has_its_parents(folder, backend):
    recording = backend.record(folder, "sh", "-c", "for i in 1 2 3 4 5; do /bin/true $i; done")
    seen = {process["command"] for process in recording.report()["processes"] if process["name"] == "true"}
    whole = {f"/bin/true {number}" for number in range(1, 6)}
    assert seen <= whole | {"true", ""}
    assert seen == whole or backend.name != "bpf"


@one_of_each_kind
def test_a_build_names_the_file_that_it_compiles(folder, backend):
    if not shutil.which("g++"):
        pytest.skip("g++ is not installed")
    (folder / "heavy.cc").write_text("#include <string>\n")
    recording = backend.record(folder, "g++", "-c", "heavy.cc")
    assert any("cc1plus" in command and " heavy.cc " in command for command in commands(recording).values())


@one_of_each_kind
def test_titles_that_are_set_after_a_fork(folder, backend):
    shutil.copy(workload("titles.c"), folder / "t")
    recording = backend.record(folder, "./t", 500000, env=WITH_ROOM_FOR_TITLES)
    assert sorted(commands(recording).values()) == [
        "./t 500000", "titles: at once", "titles: brief child", "titles: much later"]


@one_of_each_kind
def test_nginx_has_a_master_and_workers(folder, backend):
    def count_titled_workers():
        children = Path(f"/proc/{master.pid}/task/{master.pid}/children").read_text().split()
        return sum(b"worker" in Path(f"/proc/{child}/cmdline").read_bytes() for child in children)

    with services.nginx(folder, services.free_port()) as (master, _):
        wait_until(lambda: count_titled_workers() == 2, "both workers")
        titles = commands(backend.record(folder, "-p", master.pid, "--children", "--for", "200ms"))
    assert titles.pop(master.pid).startswith("nginx: master process")
    assert list(titles.values()) == ["nginx: worker process"] * 2


@pytest.mark.backends("bpf")
def test_the_title_of_a_brief_process_is_read_as_it_exits(folder, backend):
    if tuple(map(int, os.uname().release.split(".")[:2])) < (6, 16):
        pytest.skip("before Linux 6.16, a process's memory is gone by its exit's tracepoint")
    shutil.copy(workload("titles.c"), folder / "t")
    assert "titles: brief child" in commands(backend.record(folder, "./t", 0, env=WITH_ROOM_FOR_TITLES)).values()


@one_of_each_kind
def test_a_long_one_keeps_both_ends(folder, backend):
    recording = backend.record(folder, "sh", "-c", "sleep 0.3; :", *["option"] * 2000, "Main")
    command = commands(recording)[recording.report()["threads"][0]["pid"]]
    assert command.startswith("sh -c") and command.endswith("option Main") and " ... " in command
    assert len(command) < 4200


@pytest.mark.backends("bpf", "poll")
@pytest.mark.parametrize("before", [0, 500], ids=["name before the cut", "name lost in the cut"])
def test_a_credential_does_not_come_back_after_the_cut(folder, backend, before):
    recording = backend.record(folder, "sh", "-c", "sleep 0.3; :", *["option"] * before,
                               "DWELL_PUSH_TOKEN=" + "s3cr3t" * 1000, "Main")
    assert commands(recording)[recording.report()["threads"][0]["pid"]].endswith(" ... Main")
    assert "s3cr3t" not in recording.read("report", "--json")


@one_of_each_kind
def test_an_attached_process_has_its_own_and_it_stays_text(folder, backend):
    with asleep(workload("join.c"), "\033[2J<b>", **backend.user) as process:
        recording = backend.record(folder, "-p", process.pid, "--for", "100ms")
        shown = backend.dwell("stacks", "-p", process.pid).stdout
        listed = json.loads(backend.dwell("stacks", "--json", "-p", process.pid).stdout)["threads"]
    assert commands(recording)[process.pid] == listed[0]["command"] == f"{workload('join.c')} \033[2J<b>"
    assert "join \\x1b[2J<b>" in shown and "\033" not in shown + recording.stderr + recording.read("report")


def frames_of(recording, *options):
    return {frame for stack in recording.folded(*options) for frame in stack[1:]}


@one_of_each_kind
def test_a_binary_is_named_as_each_process_ran_it(folder, backend):
    shutil.copy(shutil.which("sleep"), folder / "toolbox")
    for name in ("server", "checker"):
        (folder / name).symlink_to("toolbox")
    with started(folder / "server", 60, **backend.user) as server:
        attached = backend.record(folder, "-p", server.pid, "--for", "200ms", name="attached")
    recording = backend.record(folder, "sh", "-c", "./server 0.3 & ./checker 0.3; wait")
    for source, name in (attached, "server"), (recording, "server"), (recording, "checker"):
        binaries = {frame.split("+0x")[0] for frame in frames_of(source, "--comm", name)}
        assert binaries & {"toolbox", "server", "checker"} == {name}


@pytest.mark.backends("bpf", "perf")
def test_a_binary_that_is_overwritten_before_dwell_sees_it_lends_no_names(folder, backend):
    shutil.copy(workload("work_and_rest.c"), folder / "program")
    renamed = workload("work_and_rest.c", (*NO_FRAME_POINTERS, "-Drest=never_ran"))
    recording = backend.record(folder, "sh", "-c", f"kill -STOP $PPID; ./program 1; cp {renamed} program; "
                                                   "kill -CONT $PPID")
    frames = frames_of(recording, "--comm", "program")
    assert "never_ran" not in frames and any(frame.startswith("program+0x") for frame in frames)
