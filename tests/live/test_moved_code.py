"""Records code that is not where the kernel's records of mappings say, and asserts its true names and callers."""
import signal
import struct
import subprocess
import zipfile

import pytest

from harness import NO_FRAME_POINTERS, Recording, started, wait_until_recording, weight_in, whole_share, workload
from toolchains import need

PAGE = 4096
SEE_RUNNING_CODE = pytest.mark.backends("bpf", "perf", "perf-user", "poll-stops")


def library(inner="inner"):
    flags = ("-shared", "-fPIC", "-nostdlib", "-fvisibility=hidden", "-Wl,-e,entry", f"-DINNER={inner}")
    return workload("bare_library.c", (*NO_FRAME_POINTERS, *flags))


def whole_weight_in(stacks, *functions):
    return weight_in({stack: weight for stack, weight in stacks.items() if stack[1] == "_start"}, *functions)


def assert_mostly_under(stacks, *functions):
    assert whole_weight_in(stacks, *functions) > 0.8 * sum(stacks.values()), stacks


def with_stacks(recording, *options):
    """Leaves out the time that no stack was taken for, whose share grows with the machine's load."""
    return {stack: weight for stack, weight in recording.folded("--no-inline", *options).items()
            if stack[1] == "[truncated]" or not stack[1].startswith("[")}


@pytest.mark.parametrize("pages", ["anonymous", "memfd"])
def test_text_copied_to_other_pages_keeps_its_binary(backend, folder, pages):
    recording = backend.record(folder, "--", workload("moved_code.c"), pages)
    assert_mostly_under(with_stacks(recording), "main", "work_and_rest")


@pytest.mark.parametrize("pages", ["anonymous", "memfd"])
@pytest.mark.backends("bpf", "perf-user", "poll")
def test_text_copied_before_attach_keeps_its_binary(backend, folder, pages):
    with started(workload("moved_code.c"), pages, "wait", **backend.user) as process:
        process.stdout.readline()
        recording = backend.record(folder, "-p", process.pid, "--for", "300ms")
    assert_mostly_under(with_stacks(recording), "main", "work_and_rest")


@SEE_RUNNING_CODE
def test_generated_code_in_a_librarys_place_does_not_get_its_names(backend, folder):
    stacks = with_stacks(backend.record(folder, "--", workload("moved_code.c"), "replace", library()))
    assert weight_in(stacks, "run_generated") and not weight_in(stacks, "entry") + weight_in(stacks, "inner")


@SEE_RUNNING_CODE
def test_code_moved_by_mremap_is_found(backend, folder):
    recording = backend.record(folder, "--", workload("moved_code.c"), "mremap", library())
    assert_mostly_under(with_stacks(recording, "--state", "running"), "main", "call_entry", "entry", "inner")


def aligned_zip(path, members):
    """Stores each file on a page boundary, as zipalign does. Returns their offsets."""
    offsets = []
    with open(path, "wb") as file, zipfile.ZipFile(file, "w") as archive:
        for name, member in members.items():
            info = zipfile.ZipInfo(name)
            before_padding = file.tell() + zipfile.sizeFileHeader + len(name) + 4
            padding = -before_padding % PAGE
            info.extra = struct.pack("<HH", 0xd935, padding) + bytes(padding)
            offsets.append(before_padding + padding)
            archive.writestr(info, member.read_bytes())
    return offsets


def run_two_from_a_zip(folder):
    offsets = aligned_zip(folder / "app.zip", {"lib/one.so": library("first"), "lib/two.so": library("second")})
    return workload("moved_code.c"), "load", folder / "app.zip", *offsets


@SEE_RUNNING_CODE
def test_each_library_in_a_zip_has_its_own_names(backend, folder):
    recording = backend.record(folder, "--", *run_two_from_a_zip(folder))
    stacks = with_stacks(recording, "--state", "running")
    assert_mostly_under(stacks, "main", "call_entry", "entry")
    assert weight_in(stacks, "entry", "first") and weight_in(stacks, "entry", "second")
    assert "app.zip!/lib/two.so" in recording.read("script")


@pytest.mark.backends("bpf")
def test_a_library_appended_to_another_has_its_own_names(backend, folder):
    outer = library("first").read_bytes()
    outer += bytes(-len(outer) % PAGE)
    (folder / "both").write_bytes(outer + library("second").read_bytes())
    stacks = backend.record(folder, "--", workload("moved_code.c"), "load", "both", 0, len(outer)).folded()
    assert whole_weight_in(stacks, "entry", "first") and whole_weight_in(stacks, "entry", "second")


@pytest.mark.backends("perf")
def test_a_perf_data_has_copied_text_and_libraries_in_a_zip(backend, folder):
    need("perf")
    for command, function in [((workload("moved_code.c"), "anonymous"), "work_and_rest"),
                              (run_two_from_a_zip(folder), "second")]:
        subprocess.run(["perf", "record", "-qNo", "perf.data", "-e", "cpu-clock", "-F", "200", "--call-graph", "dwarf",
                        "--", *map(str, command)], cwd=folder, check=True, capture_output=True)
        assert whole_weight_in(Recording(folder / "perf.data").folded("--no-inline"), "main", function)


def record_across_a_gap(backend, folder, child):
    """Holds dwell still while the workload overflows the ring of mappings and starts the child."""
    parent = workload("mapping_burst.c", (*NO_FRAME_POINTERS, "-no-pie"))
    recording = Recording(folder / "dwell.data")
    with started(*backend.command("record", "-o", recording.path, "--", parent, child), stdin=subprocess.PIPE,
                 **backend.user) as recorder:
        recorder.stdout.readline()
        wait_until_recording(recording.path)
        for number in (signal.SIGSTOP, signal.SIGCONT):
            recorder.send_signal(number)
            print(file=recorder.stdin, flush=True)
            recorder.stdout.readline()
        assert recorder.wait() == 0
    return recording


@pytest.mark.backends("bpf")
def test_an_interpreter_that_starts_in_a_gap_gets_its_frames(backend, folder):
    script = folder / "late.py"
    script.write_text("#!/usr/bin/python3\nimport time\nprint('ready', flush=True)\ninput()\n"
                      "def after_gap():\n    for _ in range(30):\n        time.sleep(0.05)\nafter_gap()\n")
    script.chmod(0o755)
    stacks = record_across_a_gap(backend, folder, script).folded()
    assert any(frame.startswith("after_gap") for stack in stacks for frame in stack)


@pytest.mark.backends("bpf", "perf", "perf-user")
def test_lost_mappings_cut_stacks_until_proc_has_been_read(backend, folder):
    child = workload("mapping_burst.c", (*NO_FRAME_POINTERS, "-no-pie", "-DCHILD"))
    recording = record_across_a_gap(backend, folder, child)
    stacks = recording.folded("--no-inline")
    assert not weight_in(stacks, "never_called")
    assert whole_weight_in(stacks, "main", "after_gap")
    if backend.name == "bpf":
        # perf declares the whole gap lost. Here, only the child's stacks are: its parent's code did not change.
        assert "records of mappings were lost" in recording.read("report")
        parents = {stack: weight for stack, weight in stacks.items() if "bystander" in stack}
        assert whole_share(parents) == 1
