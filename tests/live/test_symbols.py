"""Names in real recordings: separate debug data, containers, and JIT code."""
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

import debug_builds
from backends import IS_EMULATED
from harness import DWELL, WORKLOADS, Recording, record, started, weight_in, workload

sampling = pytest.mark.backends("bpf", "perf", "perf-user", "poll-stops")
privileged = pytest.mark.backends("bpf", "perf")
BUSY_MS = 6000 if IS_EMULATED else 200  # Far longer than a program takes to start.
INLINED = ("main", "outer", "middle_[i]", "innermost_[i]")
CONTAINER = ("unshare", "--pid", "--fork", "--kill-child", "--mount-proc")


def need(*tools):
    for tool in tools:
        if not shutil.which(tool):
            pytest.skip(f"{tool} is not installed")


def need_namespaces():
    if subprocess.run([*CONTAINER, "true"], capture_output=True).returncode:
        pytest.skip("namespaces need root")


def running(recording, *options):
    return recording.folded("--state", "running", *options)


def share(stacks, *functions):
    return weight_in(stacks, *functions) / sum(stacks.values())


def remove_map(recording):
    """These workloads print their PID first."""
    Path(f"/tmp/perf-{recording.stdout.split()[0]}.map").unlink(missing_ok=True)


def told(recording):
    return " ".join((recording.stderr + recording.read("report")).split())


@pytest.mark.arm64
@pytest.mark.parametrize("layout", ["debuglink", "debuglink-folder-zstd", "dwz", "split", "clang-package"])
def test_separate_debug_data_is_kept_in_the_recording(folder, layout):
    program = debug_builds.build(folder / "build", layout)
    recording = record(folder, "--allow-stops", "--", program, BUSY_MS)
    shutil.rmtree(program.parent)
    assert share(running(recording), *INLINED) > 0.7
    assert share(running(recording, "--no-inline"), "innermost_[i]") == 0


@pytest.mark.arm64
def test_mini_debug_info(folder):
    program = debug_builds.compile_inlines(folder)
    debug_builds.by_mini_debug_info(program)
    assert share(running(record(folder, "--allow-stops", "--", program, BUSY_MS)), "main", "outer") > 0.7


@pytest.mark.arm64
@privileged
def test_a_containers_binary_and_its_debug_file_by_build_id(folder, backend):
    need_namespaces()
    program = debug_builds.compile_inlines(folder / "build", "-static")
    debug_builds.by_build_id(program, folder / "build")
    script = f"mount -t tmpfs tmpfs /mnt && cp -r {program.parent}/. /mnt && exec chroot /mnt /inlines 999999"
    with started(*CONTAINER, "sh", "-c", script) as container:
        children = Path(f"/proc/{container.pid}/task/{container.pid}/children")
        while not any(Path(f"/proc/{pid}/comm").read_text() == "inlines\n"
                      for pid in children.read_text().split()):
            assert container.poll() is None
            time.sleep(0.02)
        pid = int(children.read_text())
        recording = backend.record(folder, "-p", pid, "--for", "300ms")
    assert [thread["pid"] for thread in recording.report()["threads"]] == [pid]
    assert share(running(recording), *INLINED) > 0.7


def test_a_lock_is_named_by_the_variable_that_it_lies_in(folder):
    assert "accounts+0x10" in record(folder, "--", workload("static_lock.c")).read("report")


def assert_each_generation_has_its_name(stacks):
    assert weight_in(stacks, "run_first", "first_[j]") > weight_in(stacks, "run_first", "second_[j]")
    assert weight_in(stacks, "run_second", "second_[j]") > 0
    assert weight_in(stacks, "run_second", "first_[j]") == 0


@sampling
def test_a_map_names_each_piece_of_code_that_took_an_address(folder, backend):
    recording = backend.record(folder, "--", workload("jit.c"), "map")
    remove_map(recording)
    assert_each_generation_has_its_name(running(recording))


@pytest.mark.parametrize("mode", ["dump", "late-dump"])
def test_a_jitdump_does_so_even_when_it_is_written_at_exit(folder, mode):
    stacks = running(record(folder, "--allow-stops", "--", workload("jit.c"), mode))
    assert_each_generation_has_its_name(stacks)
    assert weight_in(stacks, "run_first", "second_[j]") == 0


@pytest.mark.arm64
@privileged
@pytest.mark.parametrize("mode", ["late-map", "late-dump"])
def test_jit_files_in_a_containers_own_tmp(folder, backend, mode):
    need_namespaces()
    script = f"exec 3<{workload('jit.c')} && mount -t tmpfs tmpfs /tmp && cd /tmp && cat <&3 >jit"
    script += f" && chmod +x jit && exec ./jit {mode}"
    recording = backend.record(folder, "--", *CONTAINER, "sh", "-c", script)
    assert recording.stdout == "1\n"
    stacks = running(recording)
    assert weight_in(stacks, "run_second", "second_[j]") > 0.7 * weight_in(stacks, "run_second") > 0


@pytest.mark.arm64
@privileged
def test_dwell_inside_a_pid_namespace(folder, backend):
    need_namespaces()
    private_tmp = f"mkdir tmp && cp {DWELL} {workload('jit.c')} tmp && mount --bind tmp /tmp && cd /tmp"
    script = f"{private_tmp} && ./dwell record {' '.join(backend.options)} -- ./jit map"
    done = subprocess.run([*CONTAINER, "sh", "-c", script], cwd=folder, stdout=subprocess.PIPE, check=True)
    recording = Recording(folder / "tmp/dwell.data")
    assert [thread["pid"] for thread in recording.report()["threads"]] == [int(done.stdout)]
    assert_each_generation_has_its_name(running(recording))


def record_with_planted_map(folder, plant):
    (folder / "private").write_bytes(b"\xef\xbb\xbf\r\n  0x10000000\t0X20   from the file \r\n")
    script = f"map=/tmp/perf-$$.map; {plant}; exec {workload('jit.c')} none"
    recording = record(folder, "--allow-stops", "--", "sh", "-c", script)
    remove_map(recording)
    return recording


def test_a_typed_map(folder):
    assert share(running(record_with_planted_map(folder, "cp private $map")), "from the file_[j]") > 0.7


@pytest.mark.parametrize("plant,reason", [
    ("ln -s $(realpath --relative-to=/tmp private) $map", "is a link"), ("ln private $map", "is a link"),
    ("mkfifo $map", "not a regular file"), ("cp private $map; chown 12345 $map", "another user"),
    ("cp private $map; touch -d yesterday $map", "has no names")],
    ids=["symlink", "link", "fifo", "owner", "stale"])
def test_a_planted_map_is_refused(folder, plant, reason):
    if "chown" in plant and os.geteuid():
        pytest.skip("giving a file away needs root")
    recording = record_with_planted_map(folder, plant)
    assert weight_in(running(recording), "from the file_[j]") == 0
    assert reason in told(recording)


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
@pytest.mark.parametrize("options", [(), ("--no-runtimes",)], ids=["read", "from-the-file"])
def test_a_javascript_function_has_one_name_in_every_tier(folder, flag, options):
    need("node")
    recording = record(folder, "--allow-stops", *options, "--", "node", flag, "--interpreted-frames-native-stack",
                       WORKLOADS / "tiers.js")
    remove_map(recording)
    stacks = running(recording)
    names = {frame.replace("_[i]", "_[j]") for stack in stacks for frame in stack if "fibonacci" in frame}
    assert names == {"fibonacci (tiers.js)_[j]"}
    assert share(stacks, "fibonacci (tiers.js)_[j]") > 0.2


def test_node_that_is_not_read_and_has_no_map_is_told_its_flag(folder):
    need("node")
    recording = record(folder, "--allow-stops", "--no-runtimes", "--", "node", WORKLOADS / "tiers.js")
    assert "--perf-basic-prof" in told(recording)


def test_a_map_that_java_writes_at_exit(folder):
    need("java", "javac")
    subprocess.run(["javac", "-d", folder, WORKLOADS / "Fibonacci.java"], check=True)
    recording = record(folder, "--allow-stops", "--no-runtimes", "--", "java", "-XX:+PreserveFramePointer",
                       "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "Fibonacci")
    remove_map(recording)
    assert share(running(recording), "int Fibonacci.fibonacci(int)_[j]") > 0.3


def test_java_that_does_not_link_its_frames_is_cut_and_told_its_flag(folder):
    """The first tier's code leaves FP alone, so every walk would reach a root without the recursion."""
    need("java", "javac")
    subprocess.run(["javac", "-d", folder, WORKLOADS / "Fibonacci.java"], check=True)
    recording = record(folder, "--allow-stops", "--no-runtimes", "--", "java", "-XX:TieredStopAtLevel=1",
                       "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "Fibonacci")
    remove_map(recording)
    stacks, method = running(recording), "int Fibonacci.fibonacci(int)_[j]"
    assert share(stacks, "[truncated]", method) > 0.9 * share(stacks, method) > 0
    assert "-XX:+PreserveFramePointer" in told(recording)


def test_a_killed_recorders_frames_are_named_only_from_the_build_that_ran(folder):
    program, path = debug_builds.compile_inlines(folder / "build"), folder / "dwell.data"
    with started(program, 10000000) as target:
        with started(DWELL, "record", "--allow-stops", "-o", path, "-p", target.pid) as recorder:
            sizes = set()
            while len(sizes) < 4 and recorder.poll() is None:
                sizes.add(path.stat().st_size if path.exists() else 0)
                time.sleep(0.05)
            recorder.send_signal(signal.SIGKILL)
    assert share(running(Recording(path)), *INLINED) > 0.7
    debug_builds.compile_inlines(folder / "build", "-Douter=impostor")
    assert share(running(Recording(path)), "impostor") == 0
    assert "build ID" in told(Recording(path))
