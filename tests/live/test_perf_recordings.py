"""Files that perf and this kernel write now, read by dwell and checked against perf script."""
import collections
import os
import re
import shutil
import subprocess

import pytest

from harness import FRAME_POINTERS, NO_FRAME_POINTERS, Recording, dwell, started, weight_in, whole_share, workload

OWN_FUNCTIONS = {"main", "work", "spin", "touch", "nap"}
CLOCK = ("-e", "cpu-clock", "-F", "2000")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="tracepoints and kernel frames need root")


def perf_record(folder, *options, flags=NO_FRAME_POINTERS, piped=False):
    if not shutil.which("perf"):
        pytest.skip("perf is not installed")
    if subprocess.run(["perf", "record", "-N", "-o", folder / "trial", *options, "true"],
                      capture_output=True).returncode:
        pytest.skip(f"perf record {' '.join(options)} does not work here")
    path = folder / "perf.data"
    done = subprocess.run(["perf", "record", "-N", "-o", "-" if piped else path, *options,
                           workload("spin_and_sleep.c", flags)], capture_output=True, check=True)
    if piped:
        path.write_bytes(done.stdout)
    return Recording(path, stderr=done.stderr.decode())


def samples_in(script):
    """Each sample's thread, time, period and event, with the program's own functions from the leaf."""
    samples = []
    for sample in filter(str.strip, script.split("\n\n")):
        head, *frames = sample.strip().splitlines()
        names = (frame.split()[1].split("+")[0] for frame in frames)
        samples.append((re.search(r"(\d+) +(?:\[\d+\] +)?([\d.]+): +(\d+) +(\S+):", head).groups(),
                        [name for name in names if name in OWN_FUNCTIONS]))
    return sorted(samples)


@pytest.mark.parametrize("options, flags, piped", [
    ((*CLOCK, "-g"), FRAME_POINTERS, False),
    ((*CLOCK, "-g"), FRAME_POINTERS, True),
    ((*CLOCK, "--call-graph", "dwarf"), NO_FRAME_POINTERS, False),
    ((*CLOCK, "--call-graph", "dwarf"), NO_FRAME_POINTERS, True),
    ((*CLOCK, "--call-graph", "dwarf", "-z"), NO_FRAME_POINTERS, False),
    ((*CLOCK, "-g", "-z"), FRAME_POINTERS, True),
    ((*CLOCK, "-g", "--threads"), FRAME_POINTERS, False),
    ((*CLOCK, "-g", "--buildid-mmap", "-d", "--sample-cpu", "-k", "monotonic"), FRAME_POINTERS, False),
    (("-e", "{cpu-clock,page-faults}", "-e", "task-clock", "-F", "2000", "-g"), FRAME_POINTERS, False),
], ids=lambda value: "" if value in (FRAME_POINTERS, NO_FRAME_POINTERS, False) else
    "piped" if value is True else " ".join(value[4:]))
def test_samples_and_stacks_agree_with_perf_script(folder, options, flags, piped):
    recording = perf_record(folder, *options, flags=flags, piped=piped)
    theirs = samples_in(
        subprocess.run(["perf", "script", "--no-inline", "-i", recording.path], capture_output=True,
                       text=True, check=True).stdout)
    ours = samples_in(recording.read("script", "--no-inline"))
    assert [head for head, _ in ours] == [head for head, _ in theirs]
    assert any(stack[:3] == ["spin", "spin", "work"] for _, stack in theirs)
    # perf's unwinder gives up early in a few places, such as the PLT.
    assert all(our[:len(their)] == their for (_, our), (_, their) in zip(ours, theirs))
    assert sum(our == their
               for our, their in zip(ours, theirs)) >= (1 if flags == FRAME_POINTERS else 0.9) * len(ours)
    counts = {event["name"]: event["samples"] for event in recording.report()["events"] if event["samples"]}
    assert counts == collections.Counter(head[3] for head, _ in theirs)


@needs_root
@pytest.mark.parametrize("piped", [False, True])
def test_kernel_frames_have_names_even_without_build_ids(folder, piped):
    recording = perf_record(folder, "-e", "cs", "-c", "1", "-g", piped=piped)
    assert weight_in(recording.folded(), "do_nanosleep_[k]", "schedule_[k]") >= 10


def test_stack_copies_are_whole_and_survive_import(folder):
    recording = perf_record(folder, "-e", "cpu-clock:u", "-F", "2000", "--call-graph", "dwarf")
    assert whole_share(recording.folded()) > 0.98
    dwell("import", cwd=folder)
    assert Recording(folder / "dwell.data").folded() == recording.folded()


@needs_root
@pytest.mark.parametrize("waits", [("-e", "sched:sched_switch", "-e", "sched:sched_waking"),
                                   ("-e", "cs/period=1/")])
def test_switch_records_give_sleeps_their_time_and_stack(folder, waits):
    recording = perf_record(folder, "-e", "cpu-clock/freq=999/", *waits, "--switch-events", "--call-graph",
                            "dwarf")
    slept_us = int(re.search(r"slept (\d+)", recording.stderr)[1])
    assert weight_in(recording.folded(), "work", "nap") == pytest.approx(slept_us, rel=0.05)
    assert weight_in(recording.folded("--state", "blocked"), "work", "nap") > 0.95 * 200_000
    for thread in recording.report()["threads"]:
        assert thread["lost_ns"] == 0
        assert thread["wall_ns"] == thread["running_ns"] + thread["runnable_ns"] + thread["blocked_ns"]


@needs_root
def test_the_kernels_deferred_callchains_join(folder):
    with open(folder / "perf.data", "wb") as out:
        status = subprocess.run([workload("record_deferred.c", FRAME_POINTERS)], stdout=out).returncode
    if status == 77:
        pytest.skip("this kernel cannot defer callchains")
    recording = Recording(folder / "perf.data")
    in_kernel = {stack: weight for stack, weight in recording.folded().items() if stack[-1].endswith("_[k]")}
    assert weight_in(in_kernel, "main", "read_once") == 400
    assert weight_in(in_kernel, "main", "read_twice") == 800
    report = recording.report()
    assert sum(recording.folded().values()) == report["events"][0]["samples"]
    assert report["stacks"]["user_captures"] < report["events"][0]["samples"] - 1100


def test_a_rebuilt_program_is_named_from_perfs_cache_or_symfs_and_never_from_the_new_one(folder, monkeypatch):
    perf_record(folder, *CLOCK)
    monkeypatch.setenv("HOME", str(folder))
    program = shutil.copy(workload("spin_and_sleep.c"), folder)
    subprocess.run(["perf", "record", "-o", folder / "perf.data", *CLOCK, "--call-graph", "dwarf", program],
                   capture_output=True, check=True)
    saved = folder / "root" / folder.relative_to("/")
    saved.mkdir(parents=True)
    shutil.move(program, saved)
    # Some samples land in the C library, under spin(), so the folder needs that too.
    for system in ("usr", "lib", "lib64"):
        (folder / "root" / system).symlink_to(f"/{system}")
    shutil.copy(workload("spin_and_sleep.c", FRAME_POINTERS), folder)
    recording = Recording(folder / "perf.data")
    from_cache = weight_in(recording.folded(), "main", "work", "spin")
    assert from_cache > 0
    shutil.rmtree(folder / ".debug")
    assert weight_in(recording.folded(), "spin") == 0
    assert weight_in(recording.folded("--symfs", folder / "root"), "main", "work", "spin") == from_cache


def test_symfs_finds_a_program_and_its_debug_file_anywhere_by_build_id(folder, monkeypatch):
    perf_record(folder, *CLOCK)
    monkeypatch.setenv("HOME", str(folder))
    program = shutil.copy(workload("spin_and_sleep.c", (*NO_FRAME_POINTERS, "-g", "-static")), folder)
    builds = folder / "builds"
    (builds / "a" / "b").mkdir(parents=True)
    subprocess.run(["objcopy", "--only-keep-debug", program, builds / "a" / "symbols"], check=True)
    subprocess.run(["strip", program], check=True)
    subprocess.run(["perf", "record", "-N", "-o", folder / "perf.data", *CLOCK, "--call-graph", "dwarf", program],
                   capture_output=True, check=True)
    shutil.move(program, builds / "a" / "b" / "renamed")
    shutil.copy(workload("spin_and_sleep.c"), builds)
    (builds / "loop").symlink_to(builds)
    os.mkfifo(builds / "fifo")
    recording = Recording(folder / "perf.data")
    assert weight_in(recording.folded(), "spin") == 0
    assert weight_in(recording.folded("--symfs", builds), "main", "work", "spin") > 0


@pytest.mark.parametrize("option", ["--overwrite", "--tail-synthesize"])
def test_a_running_program_has_names_when_perf_describes_it_last(folder, option):
    perf_record(folder, *CLOCK, option)
    with started(workload("crunch.c", FRAME_POINTERS), 10**12) as busy:
        subprocess.run(["perf", "record", "-N", "-o", folder / "perf.data", "-e", "cpu-clock:u", "-g", option, "-p",
                        str(busy.pid), "--", "sleep", "0.3"], capture_output=True, check=True)
    stacks = Recording(folder / "perf.data").folded()
    assert {stack[0] for stack in stacks} == {"crunch"}
    assert weight_in(stacks, "mix") > 0.9 * sum(stacks.values())
