"""Ruby's frames, merged with the native ones, on every back end."""
import contextlib
import json
import re
import subprocess
from pathlib import Path

import pytest

import services
from first_screen import first_lines_despite_load, idle_share
from harness import dwell, started, whole_share
from interpreters import (assert_collection_has_its_own_time, assert_functions_have_their_own_times, placed_frames,
                          weight_under)
from runtimes import need_runnable, script, versions

pytestmark = pytest.mark.runtimes


@pytest.fixture(params=versions("ruby", "/usr/bin/ruby"))
def ruby(request):
    return request.param


def as_backtrace(frames):
    """Ruby gives a C method, and from 3.4 its other core methods, the place of their caller."""
    placed = []
    for name, file, line in reversed(frames):
        # From 3.4, the code of an eval() has a name of its own, which a backtrace replaces by its caller's.
        name = "eval" if file == "made up" else name
        placed.append([name, *placed[-1][1:]] if file.startswith(("<built-in>", "<internal:")) else [name, file, line])
    return placed[::-1]


@pytest.mark.core
@pytest.mark.native_speed
def test_each_method_has_the_time_that_it_measured(ruby, backend, folder):
    need_runnable(ruby, backend)
    recording = backend.record(folder, "--", ruby, script("ruby/phases.rb"))
    assert_functions_have_their_own_times(recording, backend, "--focus", r"phases\.rb")


@pytest.mark.backends("bpf")
def test_methods_that_yjit_compiled_have_their_times_and_whole_stacks(ruby, backend, folder):
    if subprocess.run([ruby, "--yjit", "-e", "exit RubyVM::YJIT.enabled?"], capture_output=True).returncode:
        pytest.skip("this build has no YJIT")
    recording = backend.record(folder, "--", ruby, "--yjit", "--yjit-call-threshold=1", script("ruby/phases.rb"))
    assert_functions_have_their_own_times(recording, backend, "--focus", r"phases\.rb")
    assert whole_share(recording.folded("--focus", r"phases\.rb")) > 0.99


def with_stripped_library(ruby, folder):
    """A command that runs Ruby as distributions ship it, with no symbols but those that it exports."""
    library = subprocess.check_output([ruby, "-e", r'print File.read("/proc/self/maps")[%r{/.*/libruby.*}]'], text=True)
    copy = folder / Path(library).name
    subprocess.run(["strip", "--remove-section=.note.gnu.build-id", "-o", copy, library], check=True)
    # Ruby may look for its standard library beside that file.
    search_path = subprocess.check_output([ruby, "-e", 'print $LOAD_PATH.join(":")'], text=True)
    return ["env", f"LD_PRELOAD={copy}", f"RUBYLIB={search_path}", ruby, "--disable-gems"]


@pytest.mark.core
@pytest.mark.parametrize("is_stripped", [False, True], ids=["installed", "stripped"])
def test_blocked_threads_have_the_frames_and_lines_that_ruby_reports(ruby, is_stripped, folder):
    command = with_stripped_library(ruby, folder) if is_stripped else [ruby]
    with started(*command, script("ruby/blocked.rb"), stdin=subprocess.PIPE) as process:
        expected = json.loads(process.stdout.readline())
        threads = json.loads(dwell("stacks", "--json", "--native", "-p", process.pid).stdout)["threads"]
    found = {str(thread["tid"]): thread for thread in threads}
    for tid, thread in expected.items():
        assert as_backtrace(placed_frames(found[tid])) == as_backtrace(thread["frames"]), thread["name"]
        assert found[tid]["stack"][-1] != "[truncated]", thread["name"]
        assert found[tid]["name"] == thread["name"]
    # The interpreter's loop was found, so C frames lie between Ruby's.
    stack = next(thread["stack"] for thread in threads if thread["name"] == "callback from C")
    assert stack.index("rb_yield") < stack.index("each_slice")
    assert not is_stripped or "vm_exec_core" not in stack


@pytest.mark.backends("bpf", "perf", "poll")
def test_code_that_takes_the_place_of_freed_code_has_its_own_name(ruby, backend, folder):
    need_runnable(ruby, backend)
    seen = set()
    for stack in backend.record(folder, "-F", 10000, "--", ruby, script("ruby/churn.rb"), 0.7).folded():
        made = [re.fullmatch(r"(.+?)(?:_(\d+))? \(made_(\d+)\)_\[j]", frame) for frame in stack if "(made_" in frame]
        names = [frame[1].replace("<compiled>", "<main>") for frame in made]
        assert names == ["<main>", "outer", "inner"][:len(made)], stack
        assert len({number for frame in made for number in frame.groups()[1:] if number}) <= 1, stack
        seen |= {frame[3] for frame in made}
    assert len(seen) > 20


@pytest.mark.backends("bpf", "poll")
def test_garbage_collection_is_named(ruby, backend, folder):
    need_runnable(ruby, backend)
    assert_collection_has_its_own_time(backend.record(folder, "--", ruby, script("ruby/garbage.rb")))


@contextlib.contextmanager
def loaded_service(ruby, folder, fault):
    """Four of its eight workers have a client."""
    port = services.free_port()
    with services.slow_upstream(0.02, b"HTTP/1.0 200 OK\r\n\r\n") as upstream:
        with services.server(folder, lambda: services.accepts(port),
                             ruby, script("ruby/service.rb"), port, fault, upstream) as process:
            with services.clients(4, port, b"order\n", b"\n", 0.01):
                yield process, upstream


@pytest.mark.backends("bpf", "poll")
@pytest.mark.parametrize("fault, cause", [("upstream", r"127\.0\.0\.1:{} in fetch_prices \(service\.rb\)"),
                                          ("mutex", r"lock.* in update_cache \(service\.rb\)"),
                                          ("sleep", r"sleeping in back_off \(service\.rb\)"),
                                          ("gvl", "waiting for the GIL")])
def test_the_first_lines_name_the_planted_cause(ruby, backend, folder, fault, cause):
    need_runnable(ruby, backend)
    with loaded_service(ruby, folder, fault) as (process, upstream):
        recording = backend.record(folder, "-p", process.pid, "--for", 1)
    assert re.search(cause.format(upstream), " ".join(first_lines_despite_load(recording).split()))
    assert idle_share(recording.report(), "accept") > 0.9 and idle_share(recording.report(), "pop") > 0.9
    if fault == "gvl" and backend.name == "bpf":
        blame = recording.folded("--view", "blame", "--comm", "worker-*", "--focus", "rebuild_index|respond")
        assert weight_under(blame, "rebuild_index") > 0.8 * sum(blame.values())


@pytest.mark.backends("bpf", "poll")
def test_the_thread_that_watches_a_timeout_is_no_cause(ruby, backend, folder):
    need_runnable(ruby, backend)
    with loaded_service(ruby, folder, "timeout") as (process, _):
        recording = backend.record(folder, "-p", process.pid, "--for", 1)
    lines = first_lines_despite_load(recording)
    assert "fetch_prices" in lines and "sleeping" not in lines
