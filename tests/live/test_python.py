"""Python's frames, merged with the native ones, on every back end."""
import json
import re
import shutil
import struct
import subprocess
import sysconfig

import pytest

from harness import dwell, started, whole_share, workload
from interpreters import (assert_collection_has_its_own_time, assert_functions_have_their_own_times, functions_of,
                          placed_frames, weight_under)
from runtimes import need_runnable, script, versions
from steal import stolen_us

DEBIAN = "/usr/bin/python3"
pytestmark = pytest.mark.runtimes


@pytest.fixture(params=versions("python", DEBIAN))
def python(request):
    return request.param


def ask(python, expression):
    return json.loads(subprocess.check_output([python, "-c", f"import json, sys; print(json.dumps({expression}))"]))


def named_share(stacks):
    """Of the weight in the interpreter's loop, the share that is whole and has Python's frames."""
    in_loop = {stack: weight for stack, weight in stacks.items() if "_PyEval_EvalFrameDefault" in stack}
    return whole_share(in_loop)


@pytest.mark.core
@pytest.mark.native_speed
def test_each_function_has_the_time_that_it_measured(python, backend, folder):
    need_runnable(python, backend)
    recording = backend.record(folder, "--", python, script("python/phases.py"))
    # The modules that it imports have functions named __init__ too.
    assert_functions_have_their_own_times(recording, backend, "--focus", "^timed ")


@pytest.mark.core
def test_blocked_threads_have_the_frames_and_lines_that_python_reports(python):
    with started(python, script("python/blocked.py"), stdin=subprocess.PIPE) as process:
        expected = json.loads(process.stdout.readline())
        threads = json.loads(dwell("stacks", "--json", "-p", process.pid).stdout)["threads"]
    found = {str(thread["tid"]): thread for thread in threads}
    for tid, thread in expected.items():
        assert placed_frames(found[tid]) == thread["frames"], thread["name"]
        assert found[tid]["stack"][-1] != "[truncated]"
        # Python 3.9 itself loses the outer frames during throw(), and with them the way to the name.
        assert found[tid]["name"] == thread["name"] or not thread["frames"][-1][0].endswith("_bootstrap")


@pytest.mark.backends("bpf", "perf", "poll")
def test_code_that_takes_the_place_of_freed_code_has_its_own_name(python, backend, folder):
    need_runnable(python, backend)
    recording = backend.record(folder, "-F", 10000, "--", python, script("python/churn.py"), 0.7)
    seen = set()
    for stack in recording.folded():
        made = [re.fullmatch(r"(\S+?)(?:_(\d+))? \(made_(\d+)\)_\[j]", frame) for frame in stack if "(made_" in frame]
        assert [frame[1] for frame in made] == ["<module>", "outer", "inner"][:len(made)], stack
        assert len({number for frame in made for number in frame.groups()[1:] if number}) <= 1, stack
        seen |= {frame[3] for frame in made}
    assert len(seen) > 20


@pytest.mark.backends("bpf", "perf")
def test_a_c_library_is_only_ever_under_the_function_that_calls_it(python, backend, folder):
    stacks = backend.record(folder, "--", python, script("python/alternating.py")).folded("--state", "running")
    for stack in stacks:
        functions, native = functions_of(stack), ";".join(stack).lower()
        if functions[-1:] == ["only_hashes"]:
            assert functions[-2] == "hashing" and "crc32" not in native and "libz" not in native, stack
        if functions[-1:] == ["only_checksums"]:
            assert functions[-2] == "checksumming" and "sha512" not in native and "libcrypto" not in native, stack
    assert min(weight_under(stacks, "hashing"), weight_under(stacks, "checksumming")) > 0.05 * sum(stacks.values())


@pytest.mark.backends("bpf", "perf", "poll")
def test_waiting_for_the_gil_is_said_and_is_blamed_on_its_holder(python, backend, folder):
    need_runnable(python, backend)
    if not ask(python, "getattr(sys, '_is_gil_enabled', lambda: True)()"):
        pytest.skip("this build has no GIL")
    recording = backend.record(folder, "--", python, script("python/contention.py"))
    report = recording.report()
    assert "waiting for the GIL" in report["verdict"]["text"]
    assert {"refresher of the cache", "server-2"} <= {thread["name"] for thread in report["threads"]}
    if backend.name != "poll":
        blame = recording.folded("--view", "blame", "--comm", "server-*")
        others = {stack: weight for stack, weight in blame.items() if not {"clock_nanosleep", "select"} & set(stack)}
        holders = {stack: weight for stack, weight in others.items() if stack[0] == "refresher of the cache"}
        assert sum(holders.values()) > 0.7 * sum(others.values())
        assert weight_under(holders, "refresh_cache") > 0.9 * whole_share(holders) * sum(holders.values()) > 0


@pytest.mark.backends("bpf", "poll")
def test_garbage_collection_is_named(python, backend, folder):
    need_runnable(python, backend)
    assert_collection_has_its_own_time(backend.record(folder, "--", python, script("python/garbage.py")))


@pytest.mark.backends("bpf")
def test_imports_have_their_modules_names_from_the_start(python, backend, folder):
    stacks = backend.record(folder, "--", python, "-c", "import asyncio, json, unittest").folded("--state", "running")
    assert any("<module> (asyncio/base_events.py)_[j]" in stack for stack in stacks)
    assert named_share(stacks) > 0.8


@pytest.mark.backends("bpf")
def test_brief_processes_have_their_frames_once_their_interpreter_is_known(python, backend, folder):
    """The first one lasts until its interpreter is known, and the others are forked or started anew."""
    loop = f"""{python} -c 'import time; time.sleep(1)'; {python} {script("python/forking.py")}
        for i in 1 2 3 4 5 6 7 8; do {python} -S -c 'sum(n * n for n in range(200000))'; done"""
    stacks = backend.record(folder, "--", "sh", "-c", loop).folded("--state", "running", "--time", "1,")
    assert named_share(stacks) > 0.95 and weight_under(stacks, "work") > 0


@pytest.mark.backends("bpf")
def test_a_process_that_is_attached_to_has_its_frames_from_the_first_sample(backend, folder):
    with started(DEBIAN, "-c", "print(flush=True)\nwhile True: pass") as process:
        process.stdout.readline()
        recording = backend.record(folder, "-p", process.pid, "--for", "300ms")
    assert named_share(recording.folded("--state", "running")) == 1
    # Loading the walk takes none of the time that was asked for.
    assert recording.report()["wall_ns"] / 1000 > 250_000 - stolen_us()


@pytest.mark.backends("bpf")
@pytest.mark.native_speed
def test_a_deep_stack_is_walked_less_often_and_keeps_its_time(backend, folder):
    recording = backend.record(folder, "--", DEBIAN, script("python/deep.py"), 900, 0)
    spent_us, report = float(recording.stdout), recording.report()
    assert report["events"][0]["samples"] < spent_us / 1000 / 2
    assert weight_under(recording.folded("--state", "running"), "work") == pytest.approx(
        spent_us, abs=0.1 * spent_us + stolen_us())


@pytest.mark.backends("bpf")
def test_more_code_than_the_ring_holds_is_not_copied_in_one_walk(backend, folder):
    recording = backend.record(folder, "--", DEBIAN, script("python/deep.py"), 900, 30000)
    assert recording.report()["lost_records"] == 0


@pytest.mark.backends("bpf", "poll")
def test_suspended_tasks_have_the_frames_that_asyncio_reports(python, backend, folder):
    need_runnable(python, backend)
    if ask(python, "sys.version_info[:2]") < [3, 14]:
        pytest.skip("asyncio describes its tasks from Python 3.14")
    with started(python, script("python/tasks.py"), 1200, **backend.user) as process:
        expected = json.loads(process.stdout.readline())
        tasks = json.loads(backend.dwell("stacks", "--json", "-p", process.pid).stdout)["tasks"]
        text = backend.dwell("stacks", "-p", process.pid).stdout
        recording = backend.record(folder, "-p", process.pid, "--for", 2)
    assert {task["name"]: placed_frames(task) for task in tasks if task["name"] in expected} == expected
    assert "1,199 tasks: " in text and "Task holder\n" in text
    waited_us = weight_under(recording.folded("--event", "tasks"), "acquire")
    assert waited_us == pytest.approx(1199 * recording.report()["wall_ns"] / 1000, rel=0.1, abs=1199 * stolen_us())


@pytest.mark.backends("bpf", "poll")
def test_an_interpreter_that_a_program_loads_inside_a_pid_namespace(backend, folder):
    inside = ("unshare", "--user", "--map-root-user", "--pid", "--fork")
    if subprocess.run([*inside, "true"], **backend.user).returncode:
        pytest.skip("this user cannot make a PID namespace")
    recording = backend.record(folder, "--", *inside, workload("embeds_python.c"),
                               sysconfig.get_config_var("INSTSONAME"), script("python/contention.py"))
    stacks = recording.folded()
    assert weight_under(stacks, "refresh_cache") > 0 and weight_under(stacks, "handle_request") > 0


@pytest.mark.backends("bpf")
def test_reports_fold_the_interpreters_own_frames_unless_asked(backend, folder):
    program = "import time\ndef rest(_):\n  time.sleep(0.3)\nsorted([1], key=rest)"
    recording = backend.record(folder, "--", DEBIAN, "-c", program)
    assert "sleeping in rest (<string>)" in recording.report()["verdict"]["text"]
    folded, native = (recording.read("report", "--top-down", "--focus", "^rest ", *more) for more in ([], ["--native"]))
    assert "clock_nanosleep" in folded and "_PyEval" not in folded and "_PyEval" in native
    assert "<string>:3" in recording.read("report", "--lines", "rest")

    stacks = backend.record(folder, "--no-runtimes", "--", DEBIAN, "-c", program).folded()
    assert not any(map(functions_of, stacks)) and named_share(stacks) > 0.99


@pytest.mark.backends("bpf")
def test_a_slow_call_has_pythons_frames(backend):
    program = "import time\ndef rest():\n  time.sleep(0.1)\nrest()"
    done = backend.dwell("trace", "--json", "--duration", 50, "-e", "clock_nanosleep", "--", DEBIAN, "-c", program)
    call = json.loads(done.stderr.splitlines()[0])
    assert placed_frames(call) == [["rest", "<string>", 3], ["<module>", "<string>", 4]]


@pytest.mark.backends("bpf", "poll")
def test_an_unknown_version_is_said_and_its_stacks_are_not_whole(backend, folder):
    program = shutil.copy(DEBIAN, folder / "python3")
    symbols = subprocess.check_output(["objdump", "-T", program], text=True)
    address = re.search(r"^(\w+) .* Py_Version$", symbols, re.M)[1]
    dump = subprocess.check_output(["objdump", "-sF", f"--start-address=0x{address}", "-j", ".rodata", program])
    with open(program, "r+b") as file:
        file.seek(int(re.search(rb"file offset: (\w+)", dump)[1], 16))
        file.write(struct.pack("<I", 0x036300f0))
    recording = backend.record(folder, "--", program, "-c", "import time; time.sleep(0.3)")
    assert "is Python 3.99, whose frames dwell cannot read" in recording.stderr
    assert named_share(recording.folded()) == 0


@pytest.mark.backends("bpf", "poll")
@pytest.mark.parametrize("program", ["blocked_event_loop", "standard_library"])
def test_the_verdict_names_the_planted_cause(program, backend, folder):
    report = backend.record(folder, "--", DEBIAN, script("python/services.py"), program).report()
    assert f"{program}.<locals>.culprit" in report["verdict"]["text"]
