"""Records programs whose stacks are hard to unwind, and asserts the true stacks."""
import functools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from backends import IS_EMULATED
from harness import (NO_FRAME_POINTERS, PROGRAMS, Recording, assert_time_adds_up, record, started, weight_in,
                     whole_share, workload)
from marks import IS_ARM64
from toolchains import built, need, runtime

SCENES = ("same_stack", "alternate_stack", "clock_loop", "with_vfork", "assembly", "coroutine", "deep",
          "deepest", "large_array")
ONE_OF_EACH_KIND = pytest.mark.backends("bpf", "perf", "poll")
pytestmark = pytest.mark.arm64


@functools.cache
def play(backend, build, *scenes):
    folder = Path(tempfile.mkdtemp(dir=PROGRAMS))
    folder.chmod(0o777)
    return backend.record(folder, "--", built("odd_frames.c", build), *scenes).folded("--no-inline")


def under(stacks, *functions):
    return {stack: weight for stack, weight in stacks.items() if weight_in({stack: 1}, *functions)}


def assert_callers(stacks, *functions):
    """Time was spent under the last function, and all of it has whole stacks through the others."""
    found = under(stacks, functions[-1])
    assert found, stacks
    assert found == under(found, *functions) and whole_share(found) == 1


def leaves(backend):
    return ["rest", "work"] if backend.sees_running_stacks else ["rest"]


def assert_scene(stacks, backend, *functions):
    for leaf in leaves(backend):
        assert_callers(under(stacks, functions[-1]), *functions, leaf)


def assert_signal_scenes(stacks, backend, scenes):
    for scene in scenes:
        assert_scene(under(stacks, scene), backend, "main", scene, "interrupted", "handler")
    cut = {stack for stack in under(stacks, "handler") if stack[1] == "[truncated]"}
    # The kernel's own copy holds only the stack that SP is on.
    assert not cut or (backend.name == "perf" and all(stack[2] == "interrupted" for stack in cut))


def test_a_signal_handler_continues_into_the_interrupted_code(backend):
    stacks = play(backend, "gcc", *SCENES)
    assert_signal_scenes(stacks, backend, ["same_stack"] + ["alternate_stack"] * (backend.name != "perf"))


@ONE_OF_EACH_KIND
@pytest.mark.parametrize("build", ["musl", "musl-static", "32-bit"])
def test_other_c_libraries_unwind_through_handlers_and_threads(backend, build):
    stacks = play(backend, build, "same_stack", "thread")
    assert_signal_scenes(stacks, backend, ["same_stack"])
    assert_scene(stacks, backend, "in_thread")


@pytest.mark.skipif(not IS_ARM64, reason="only arm64 runs such a program")
def test_a_32_bit_arm_program_has_its_time_and_is_marked_as_cut(backend, folder):
    need("clang")
    flags = ("--target=armv7-linux-gnueabihf", "-marm", "-O2", "-nostdlib", "-static", "-fuse-ld=lld")
    program = workload("arm32.c", flags, "clang")
    try:
        subprocess.run([program], check=True)
    except OSError:
        pytest.skip("this CPU or kernel runs no 32-bit programs")
    recording = backend.record(folder, "--", program)
    stacks = recording.folded()
    assert_time_adds_up(recording.report())
    assert weight_in(stacks, "rest") > 250_000
    for stack in under(stacks, "rest") | under(stacks, "work"):
        assert stack[1:3] in (("[truncated]", "rest"), ("[truncated]", "work")) and "_start" not in stack


@pytest.mark.backends("bpf", "perf", "perf-user", "poll-stops")
def test_vdso_frames_have_names_and_callers(backend):
    stacks = under(play(backend, "gcc", *SCENES), "clock_loop")
    name = "__kernel_clock_gettime" if IS_ARM64 else "__vdso_clock_gettime"
    assert_callers(stacks, "_start", "main", "clock_loop", name)


@pytest.mark.arm64("bpf")
@pytest.mark.backends("bpf", "perf")
@pytest.mark.parametrize("build", ["lazy", "now", "bti-plt" if IS_ARM64 else "ibtplt", "lld", "mold"])
def test_plt_stubs_have_names_and_callers(backend, build):
    stacks = play(backend, build, "plt_loop", "plain")
    assert_callers(stacks, "_start", "main", "plt_loop", "pthread_getconcurrency@plt")


@ONE_OF_EACH_KIND
@pytest.mark.parametrize("build", ["lld", "mold", "no-pie", "static", "static-pie",
                                   "debug-frame", "no-tables"])
def test_every_way_of_linking_gives_the_same_stacks(backend, build):
    assert_scene(play(backend, build, "plain"), backend, "_start", "main", "plain", "work_and_rest")


@pytest.mark.parametrize("function", ["without_table", "with_wrong_table"])
def test_assembly_has_its_callers(backend, function):
    stacks = play(backend, "gcc", *SCENES)
    assert_callers(stacks, "_start", "main", "assembly", function)
    assert weight_in(stacks, function, "rest")


def test_both_sides_of_vfork_are_whole(backend):
    stacks = under(play(backend, "gcc", *SCENES), "with_vfork")
    assert_scene(stacks, backend, "_start", "main", "with_vfork")
    assert weight_in(stacks, "with_vfork", "vfork") + weight_in(stacks, "with_vfork", "__vfork")


def test_a_coroutine_is_whole_at_its_own_root(backend):
    stacks = play(backend, "gcc", *SCENES)
    assert_scene(stacks, backend, "in_coroutine")
    assert all(stack[2] == "in_coroutine" for stack in under(stacks, "in_coroutine"))


def test_fibers_are_whole_at_the_return_address_that_their_library_planted(backend, folder):
    if not Path("/usr/include/boost/context/fiber.hpp").exists():
        pytest.skip("Boost.Context is not installed")
    program = workload("fibers.cpp", (*NO_FRAME_POINTERS, "-lboost_context"), "g++")
    stacks = backend.record(folder, "--", program).folded("--no-inline")
    assert_callers(stacks, "make_fcontext", "in_fiber")
    assert_callers(stacks, "in_bare_coroutine")


@pytest.mark.backends("bpf")
def test_an_erlang_process_is_whole_at_its_own_root(backend, folder):
    need("erl")
    code = "[lists:sum(lists:seq(1, 200)) || _ <- lists:seq(1, 50000)], halt()."
    stacks = backend.record(folder, "--", "erl", "+JPperf", "map", "-noshell", "-eval", code).folded()
    in_erlang = {stack: weight for stack, weight in stacks.items()
                 if any("normal_exit" in outer and inner.endswith("_[j]") for outer, inner in zip(stack, stack[1:]))}
    assert in_erlang and whole_share(in_erlang) >= 0.95
    assert all("normal_exit" in stack[1] or stack[1] == "[truncated]" for stack in in_erlang)


@ONE_OF_EACH_KIND
def test_python_blocked_in_ctypes_is_whole_through_libffi(backend, folder):
    code = "import ctypes; ctypes.CDLL(None).usleep(300000)"
    stacks = backend.record(folder, "--", "/usr/bin/python3", "-c", code).folded("--state", "blocked")
    # On arm64, ffi_call only jumps to a function without a symbol.
    assert_callers(stacks, "_start", "PyEval_EvalCode" if IS_ARM64 else "ffi_call", "usleep")


def test_deep_and_large_stacks_are_whole_or_marked(backend):
    stacks = play(backend, "gcc", *SCENES)
    for stack in under(stacks, "recurse", "work_and_rest"):
        if stack[1] != "[truncated]":
            assert stack.count("recurse") == (1000 if "deep" in stack else 4000) and stack[1] == "_start"
    assert all(stack[1] in ("_start", "[truncated]") for stack in under(stacks, "large_array"))
    assert weight_in(stacks, "recurse", "rest") and weight_in(stacks, "large_array", "rest")
    if backend.name == "bpf":
        assert_scene(stacks, backend, "_start", "main", "large_array")
        assert whole_share(under(stacks, "recurse")) == 1


def test_a_binary_deleted_before_attach_is_the_build_that_ran(backend, folder):
    program = shutil.copy(built("odd_frames.c", "gcc"), folder)
    with started(program, "say_ready", "getchar", stdin=subprocess.PIPE, **backend.user) as process:
        process.stdout.readline()
        os.unlink(program)
        shutil.copy(built("every_frame.c", "gcc"), program)
        stacks = backend.record(folder, "-p", process.pid, "--for", "200ms").folded()
    assert_callers(stacks, "_start", "main")


@pytest.mark.parametrize("change", ["rm", "cp /bin/true", "truncate -s 0"])
@pytest.mark.backends("bpf", "perf-user", "poll")
def test_a_binary_changed_after_it_ran_is_the_build_that_ran(backend, folder, change):
    script = f"cp {built('odd_frames.c', 'gcc')} . && ./odd_frames plain && sleep 1 && {change} odd_frames"
    stacks = backend.record(folder, "--", "sh", "-c", script).folded()
    assert_scene(stacks, backend, "_start", "main", "plain")


def test_an_unknown_sframe_version_is_refused_by_name(folder):
    need("objcopy")
    program, section = folder / "odd_frames", folder / "section"
    original = built("odd_frames.c", "sframe")
    subprocess.run(["objcopy", "--dump-section", f".sframe={section}", original, program], check=True)
    table = section.read_bytes()
    program.write_bytes(program.read_bytes().replace(table, table[:2] + b"\x09" + table[3:]))
    recording = record(folder, "--call-graph", "sframe", "--", program, "plain")
    assert "SFrame version 9 is not supported" in recording.read("report")
    assert_callers(recording.folded(), "_start", "main", "plain", "rest")


def running_stacks(recording: Recording):
    """Leaves out threads too brief for any sample, whose share grows with the machine's load."""
    stacks = recording.folded("--state", "running", "--no-inline")
    return {stack: weight for stack, weight in stacks.items() if stack[1] != "[running]"}


@pytest.mark.backends("bpf")
@pytest.mark.parametrize("name, least", [("c++", 0.995), ("rust", 0.995), ("go", 0.995), ("python", 0.995),
                                         ("node", 0.97), ("java", 0.97)])
def test_running_time_has_whole_stacks(backend, folder, name, least):
    # An emulated dwell lags by seconds, and cannot read the generated code of a process that has ended by then.
    length_ms = 20000 if IS_EMULATED and name in ("node", "java") else 1500
    assert whole_share(running_stacks(backend.record(folder, "--", *runtime(name), length_ms))) >= least


@pytest.mark.backends("bpf", "perf")
def test_openssl_speed_has_whole_stacks(backend, folder):
    need("openssl")
    command = ("openssl", "speed", "-seconds", 1, "-bytes", 4096, "sha512", "rsa2048")
    assert whole_share(running_stacks(backend.record(folder, "--", *command))) >= 0.995


@pytest.mark.backends("bpf")
def test_c_called_from_go_has_the_goroutines_frames(backend, folder):
    stacks = backend.record(folder, "--", *runtime("cgo")).folded()
    assert_callers(stacks, "runtime.goexit", "main.main", "main.callC", "runtime.cgocall", "work_in_c")


@pytest.mark.backends("bpf")
def test_c_called_from_a_callback_has_the_frames_of_both_calls(backend, folder):
    stacks = backend.record(folder, "--", *runtime("callback")).folded()
    assert_callers(stacks, "runtime.goexit", "main.callC", "outer_c", "crosscall2", "main.descend", "inner_c")
    assert all(stack.count("main.descend") == 501 for stack in under(stacks, "inner_c"))


@pytest.mark.backends("bpf")
def test_go_on_its_system_stack_has_the_goroutines_frames(backend, folder):
    stacks = under(running_stacks(backend.record(folder, "--", *runtime("go"), 1000)), "runtime.systemstack")
    assert weight_in(stacks, "runtime.goexit", "runtime.gcBgMarkWorker", "runtime.systemstack")
    assert whole_share(stacks) >= 0.98
