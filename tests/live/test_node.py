"""JavaScript's frames, read from Node.js with no flags, on every back end."""
import contextlib
import json
import os
import re
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from harness import DWELL, WORKLOADS, dwell, started, wait_until
from runtimes import need_runnable, script, versions
from toolchains import need

DEBIAN = "/usr/bin/node"
TYPESCRIPT = Path("/usr/share/nodejs/typescript")
UNKNOWN = "[unknown JavaScript]"
# What each function of known_stacks.js calls.
CALLS = {
    "main": {"round", "churn"},
    "round": {"makePoint", "viaClosures", "viaCatch", "Box"},
    "viaClosures": {"youngSum", "youngText"},
    "youngSum": {"viaSum"},
    "youngText": {"viaText"},
    "viaSum": {"leafSum"},
    "viaText": {"leafText"},
    "viaCatch": {"leafThrow"},
    "Box": {"leafSum"},
    "churn": {"made", "outer"},
    "made": {"(anonymous"},
    "outer": {"inner"},
}
TIERS = {
    "all": (),
    "ignition": ("--jitless",),
    "sparkplug": ("--max-optimized-bytecode-size=0", "--sparkplug", "--always-sparkplug"),
    "maglev": ("--maglev", "--no-turbofan"),
    "compacting": ("--stress-compaction", "--deopt-every-n-times=3000"),
}
pytestmark = pytest.mark.runtimes


@pytest.fixture(params=versions("node", DEBIAN))
def node(request):
    need(request.param)
    return request.param


def ask(node, expression):
    return json.loads(subprocess.check_output([node, "-p", f"JSON.stringify({expression})"]))


def javascript_frames(stack):
    """Those with a file, and those that stand for a function that could not be told."""
    names = (frame.removesuffix("_[j]").removesuffix("_[i]") for frame in stack)
    return [name for name in names if re.fullmatch(r"\S+ \(\S+\)|\(anonymous \S+:\d+\)", name) or name == UNKNOWN]


def named_share(stacks):
    def is_named(stack):
        return "[truncated]" not in stack and not any(frame.startswith(("[jit]", UNKNOWN)) for frame in stack)
    return sum(weight for stack, weight in stacks.items() if is_named(stack)) / sum(stacks.values())


@contextlib.contextmanager
def warm(backend, *command):
    """Gives the process once it has printed its first line."""
    with started(*command, stdin=subprocess.PIPE, **backend.user) as process:
        assert process.stdout.readline()
        yield process


def assert_only_known_calls(stacks):
    """Returns the functions that were seen."""
    seen = set()
    for stack in stacks:
        names = [frame.split(" ")[0] if frame != UNKNOWN else frame for frame in javascript_frames(stack)]
        names = names[names.index("main"):] if "main" in names else []
        assert len({name.split("_")[1] for name in names if "_" in name}) <= 1, stack
        names = [name.split("_")[0] for name in names]
        for caller, callee in zip(names, names[1:]):
            assert UNKNOWN in (caller, callee) or callee in CALLS.get(caller, ()), stack
        seen |= set(names)
    return seen


def record_known_stacks(backend, folder, node, *flags, prefix=()):
    # Compaction takes most of the time, and moves most code before it is read.
    run_ms = 6000 if "--stress-compaction" in flags else 1200
    command = (*prefix, node, "--expose-gc", *flags, script("node/known_stacks.js"), run_ms)
    return backend.record(folder, "-F", 4999, "--", *command)


@pytest.mark.backends("bpf")
@pytest.mark.parametrize("tier", TIERS)
def test_no_frame_is_wrong_while_code_is_replaced_and_objects_move(node, backend, folder, tier):
    if tier == "maglev" and int(ask(node, "process.versions.node").split(".")[0]) < 22:
        pytest.skip("this version has no Maglev")
    stacks = record_known_stacks(backend, folder, node, *TIERS[tier]).folded("--state", "running")
    seen = assert_only_known_calls(stacks)
    if tier == "compacting":
        # Most frames are rightly unknown then, so which ones get a name is chance.
        assert {"main", "leafSum"} <= seen and len(seen - {UNKNOWN}) >= 5
    else:
        assert seen >= {"main", "round", "viaClosures", "youngSum", "leafSum"}


@pytest.mark.backends("perf", "perf-user", "poll-stops")
def test_no_frame_is_wrong_on_the_other_back_ends(node, backend, folder):
    need_runnable(node, backend)
    assert assert_only_known_calls(record_known_stacks(backend, folder, node).folded()) >= {"main", "round"}


@pytest.mark.native_speed
@pytest.mark.backends("bpf", "perf")
def test_typescripts_compiler_has_whole_and_named_stacks(node, backend, folder):
    if not TYPESCRIPT.exists():
        pytest.skip("node-typescript is not installed")
    with warm(backend, node, script("node/check_types.js"), TYPESCRIPT, WORKLOADS.parents[1] / "web", 1000) as process:
        recording = backend.record(folder, "-p", process.pid, "--for", "3s")
    running = recording.folded("--state", "running")
    assert any("createProgram (typescript.js)_[j]" in stack or "checkSourceFile (typescript.js)_[j]" in stack
               for stack in running)
    assert named_share(running) >= 0.98
    assert named_share(recording.folded("--state", "blocked")) >= 0.99


def test_a_blocked_thread_has_the_frames_that_v8_reports(node):
    with started(node, script("node/blocked.js"), stdin=subprocess.PIPE) as process:
        expected = json.loads(process.stdout.readline())

        def frames():
            threads = json.loads(dwell("stacks", "--json", "-p", process.pid).stdout)["threads"]
            thread = next(thread for thread in threads if thread["tid"] == process.pid)
            assert "[truncated]" not in thread["stack"] or "read" not in thread["stack"][0]
            return [[name, source] for name, source in zip(thread["stack"], thread["sources"]) if "blocked.js" in name]
        wait_until(lambda: frames() == expected, f"the frames {expected}", limit_s=10)


def test_one_stack_through_huge_scripts_takes_bounded_memory(node):
    with started(node, script("node/huge_scripts.js"), stdin=subprocess.PIPE) as process:
        assert process.stdout.readline()
        # The scripts' tables of lines would take 640 MB. ASan would hold on to what is freed.
        sanitizer = "ASAN_OPTIONS=" + os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=1"
        # A process's peak begins at the size of its parent, so that must not be pytest.
        measure = "import os, sys; print(os.wait4(os.spawnvp(os.P_NOWAIT, 'env', sys.argv[1:]), 0)[2].ru_maxrss)"
        output = subprocess.check_output([sys.executable, "-c", measure, "env", sanitizer, DWELL, "stacks", "-p",
                                          str(process.pid)], text=True)
    assert "waitForInput" in output and int(output.split()[-1]) < 500 << 10


def record_server(backend, folder, node, cause, *flags):
    with warm(backend, node, *flags, script("node/server.js"), cause) as process:
        return backend.record(folder, "-p", process.pid, "--for", "1.5s")


@pytest.mark.backends("bpf", "poll-stops")
@pytest.mark.parametrize("cause, function", [("computing", "renderInvoice"), ("waiting", "makeThumbnail")])
def test_the_report_names_what_blocks_the_event_loop(node, backend, folder, cause, function):
    need_runnable(node, backend)
    verdict = record_server(backend, folder, node, cause).report()["verdict"]["text"]
    assert re.search(rf"The event loop was blocked [\d.]+% of the time, mostly in .*{function} \(server.js\)", verdict)


@pytest.mark.backends("bpf")
def test_the_report_names_the_collectors_pauses(node, backend, folder):
    # With helper threads, how much of the work falls in pauses would depend on the machine's load.
    recording = record_server(backend, folder, node, "garbage", "--single-threaded-gc", "--gc-global")
    # A collection that V8 starts between two callbacks has no function to name.
    assert re.search(r"Pauses for garbage collection took [\d.]+% of the time(\.|, and began mostly in rememberSess)",
                     recording.report()["verdict"]["text"])
    assert "[garbage collection]" in recording.read("report")


@pytest.mark.backends("bpf")
def test_a_loop_with_time_to_spare_is_not_called_blocked(node, backend, folder):
    with warm(backend, node, "-e", "setInterval(() => Math.random(), 5); console.log(1)") as process:
        verdict = backend.record(folder, "-p", process.pid, "--for", "500ms").report()["verdict"]["text"]
    assert "event loop was blocked" not in verdict and "garbage" not in verdict


@pytest.mark.backends("bpf")
def test_a_worker_has_its_frames(node, backend, folder):
    work = "function inWorker() { for (const end = Date.now() + 500; Date.now() < end;); } inWorker()"
    program = f"new (require('worker_threads').Worker)('{work}', {{eval: true}})"
    stacks = backend.record(folder, "--", node, "-e", program).folded()
    assert any(frame.startswith("inWorker (") for stack in stacks for frame in stack)


@pytest.mark.backends("bpf", "perf")
def test_in_a_container(node, backend, folder):
    need("unshare")
    recording = record_known_stacks(backend, folder, node, prefix=("unshare", "--pid", "--fork", "--mount-proc"))
    assert assert_only_known_calls(recording.folded()) >= {"main", "round", "leafSum"}


def copy_engine(node, folder):
    """Returns a copy of the file that holds V8, and the command that runs Node.js with it."""
    libraries = re.findall(r"=> (\S*libnode\S*)", subprocess.check_output(["ldd", node], text=True))
    copy = Path(shutil.copy(libraries[0] if libraries else node, folder))
    if not libraries:
        return copy, (copy,)
    return copy, ("env", f"LD_PRELOAD={copy}", f"LD_LIBRARY_PATH={Path(libraries[0]).parent}", node)


def claim_compressed_pointers(engine):
    """V8 does not read this symbol itself. Another version number would make it refuse its own snapshot."""
    symbols = subprocess.check_output(["nm", "-D", engine], text=True)
    address = int(re.findall(r"(\w+) . v8dbg_TaggedSize$", symbols, re.M)[0], 16)
    segments = subprocess.check_output(["readelf", "-lW", engine], text=True)
    for row in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", segments):
        offset, start, size = (int(number, 16) for number in row)
        if start <= address < start + size:
            with engine.open("r+b") as file:
                file.seek(offset + address - start)
                file.write(struct.pack("i", 4))


@pytest.mark.backends("bpf")
def test_an_unknown_build_falls_back_to_its_perf_map_and_says_so(node, backend, folder):
    engine, command = copy_engine(node, folder)
    claim_compressed_pointers(engine)
    recording = backend.record(folder, "--", *command, "--perf-basic-prof", script("tiers.js"))
    os.unlink(f"/tmp/perf-{int(recording.stdout)}.map")
    assert "dwell does not know this build" in recording.stderr
    assert any("fibonacci (tiers.js)_[j]" in stack for stack in recording.folded())


@pytest.mark.backends("bpf")
def test_a_stripped_binary_has_its_builtins_named_or_says_why_not(node, backend, folder):
    engine, command = copy_engine(node, folder)
    subprocess.run(["strip", engine], check=True)
    recording = record_known_stacks(backend, folder, command[-1], prefix=command[:-1])
    if int(ask(node, "process.versions.v8").split(".")[0]) > 12:
        assert "its symbols were stripped" in recording.stderr
    else:
        stacks = recording.folded()
        assert assert_only_known_calls(stacks) >= {"main", "round", "leafSum"}
        assert any("Builtins_JSEntry" in stack for stack in stacks)
