"""Java's methods, threads and waits, in a JVM that was started without flags."""
import contextlib
import functools
import json
import os
import re
import struct
import subprocess
from pathlib import Path

import pytest

from backends import IS_EMULATED
from first_screen import first_lines, idle_share
from harness import PROGRAMS, WORKLOADS, dwell, started, wait_until, weight_in, whole_share
from runtimes import need_runnable, versions

DEBIAN = "/usr/lib/jvm/default-java/bin/java"
pytestmark = pytest.mark.runtimes

# Each method of Churn.java, and those of that file that it calls.
CHURN_CALLS = {
    "main": {"round"},
    "round": {"Loader.<init>", "Loader.load", "red", "tan", "attempt"},
    "Loader.load": {"RedStep.<init>", "TanStep.<init>"},
    "red": {"RedStep.applyAsLong"},
    "tan": {"TanStep.applyAsLong"},
    "RedStep.applyAsLong": {"RedStep.common", "RedStep.rare"},
    "TanStep.applyAsLong": {"TanStep.common", "TanStep.rare"},
    "attempt": {"descend"},
    "descend": {"descend", "allocate", "fail"},
}


@pytest.fixture(params=versions("java", DEBIAN))
def java(request):
    if not request.param.exists():
        pytest.skip("Java is not installed")
    return request.param


@functools.cache
def classes(java):
    folder = PROGRAMS / f"classes-{java.parent.parent.name}"
    javac = "javac" if IS_EMULATED else java.with_name("javac")  # A guest's PATH leads to the host's.
    subprocess.run([javac, "-encoding", "UTF-8", "-d", folder, *(WORKLOADS / "java").glob("*.java")], check=True)
    return folder


@functools.cache
def version(java):
    return int(subprocess.check_output([java, "--version"], text=True).split()[1].split(".")[0])


def command(java, *arguments):
    return (java, "-cp", classes(java), *arguments)


def methods(stack):
    return [frame[:-len("_[j]")] for frame in stack if frame.endswith("_[j]") and not frame.startswith("stub:")]


def named_share(stacks):
    """The share of the weight that has a whole stack, with a name for all its generated code."""
    named = {stack: weight for stack, weight in stacks.items() if not any(m.startswith("[") for m in methods(stack))}
    return whole_share(named) * sum(named.values()) / sum(stacks.values())


def job_threads(pid):
    threads = json.loads(dwell("stacks", "--json", "-p", pid).stdout)["threads"]
    return {thread["name"]: thread for thread in threads if thread["name"].startswith("job: ")}


@contextlib.contextmanager
def blocked(*words):
    """Blocked.java, once all its threads have come to rest."""
    with started(*words, stdin=subprocess.PIPE) as process:
        assert process.stdout.readline() == "blocked\n"
        yield process


def settled_jobs(pid):
    def stacks():
        return {name: thread["stack"] for name, thread in job_threads(pid).items()}
    wait_until(lambda: len(first := stacks()) == 7 and first == stacks(), "seven named threads at rest", 20)
    return job_threads(pid)


def placed_frames(thread):
    """The method, file and line of each Java frame in `dwell stacks --json`."""
    return [(name, os.path.basename(source or "")) for name, source in zip(thread["stack"], thread["sources"])
            if re.match(r"(Blocked|java|jdk|sun)[.$]", name)]


def jstack_frames(java, pid):
    """By TID."""
    output = subprocess.check_output([java.with_name("jstack"), str(pid)], encoding="utf-8", errors="replace")
    return {int(re.search(r"nid=(\w+)", block)[1], 0): [
        (re.sub(r"\$\$Lambda.*\.", "$$Lambda.", name), place.rpartition("/")[2])
        for name, place in re.findall(r"\tat (\S+)\((.*)\)", block)]
            for block in output.split("\n\n") if block.startswith('"job: ')}


@pytest.mark.parametrize("flag", ["-Xmixed", "-Xint", "-XX:TieredStopAtLevel=1", "-XX:+UseZGC",
                                  "-XX:-UseCompressedOops", "-XX:+UseCompactObjectHeaders"])
def test_blocked_threads_have_the_names_frames_and_lines_that_jstack_shows(java, flag):
    options = ("-XX:+IgnoreUnrecognizedVMOptions", "-XX:+UnlockExperimentalVMOptions", "-Xmx64m", flag)
    with blocked(*command(java, *options, "Blocked")) as process:
        found, expected = settled_jobs(process.pid), jstack_frames(java, process.pid)
    assert {"job: sleeps through the café's hours", "job: parks 日本語 🙂"} < set(found)
    for name, thread in found.items():
        theirs, ours = expected[thread["tid"]], placed_frames(thread)
        assert [method for method, _ in ours] == [method for method, _ in theirs], name
        assert all(place == other for (_, place), (_, other) in zip(ours, theirs) if ":" in other), (ours, theirs)


def test_a_monitors_waiter_names_its_holder(java):
    with blocked(*command(java, "Blocked")) as process:
        settled_jobs(process.pid)
        text = dwell("stacks", "-p", process.pid).stdout
    assert len(re.findall(r"waits for monitor 0x\w+, held by thread \d+ \(main\)", text)) == 1


def test_a_deadlock_of_monitors_is_found(java):
    with started(*command(java, "Causes", "deadlock", 60000)) as process:
        process.stdout.readline()
        wait_until(lambda: "Deadlock:" in dwell("stacks", "-p", process.pid, status=None).stdout, "the deadlock", 20)


def test_a_jvm_in_other_namespaces(java):
    unshare = ("unshare", "--pid", "--mount", "--fork", "--mount-proc", "--kill-child")
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("namespaces need root")
    with blocked(*unshare, *command(java, "Blocked")) as process:
        pid = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().strip()
        assert "Blocked.post" in settled_jobs(pid)["job: waits for the ledger's monitor"]["stack"]


def test_waits_and_running_code_are_named_on_every_back_end(java, backend, folder):
    need_runnable(java, backend)
    with started(*command(java, "Causes", "monitor", 60000), **backend.user) as process:
        process.stdout.readline()
        recording = backend.record(folder, "-p", process.pid, "--for", "1s")
    waits = recording.folded("--state", "blocked", "--comm", "ledger-request-handler-0")
    assert weight_in(waits, "Causes.post_[j]", "ObjectMonitor::enter") > 0.5 * sum(waits.values())
    if backend.sees_running_stacks:
        running = recording.folded("--state", "running", "--comm", "ledger-background-auditor")
        assert weight_in(running, "java.lang.Thread.run_[j]", "Causes.audit_[j]") > 0.7 * sum(running.values())


@pytest.mark.backends("bpf")
def test_javac_has_whole_and_named_stacks(java, backend, folder):
    body = "".join(f"  static long m{i}(List<Integer> all) {{ return all.stream().map(x -> x + {i}).count(); }}\n"
                   for i in range(50))
    for i in range(2000):
        (folder / f"C{i}.java").write_text(f"import java.util.List;\nclass C{i} {{\n{body}}}\n")
    with started(java.with_name("javac"), "-d", folder / "out", *folder.glob("*.java")) as process:
        wait_until(lambda: len(os.listdir(f"/proc/{process.pid}/task")) > 10, "the JVM start")
        recording = backend.record(folder, "-p", process.pid, "--for", "4s")
    running = recording.folded("--state", "running")
    assert named_share(running) >= 0.98
    assert named_share(recording.folded("--state", "blocked")) >= 0.99
    assert weight_in(running, "com.sun.tools.javac.Main.main_[j]") > 0.1 * sum(running.values())


def assert_churn_has_only_known_calls(recording):
    stacks, seen = recording.folded("--comm", "main", "--focus", "^Churn"), set()
    for stack in stacks:
        own = [name[len("Churn."):] for name in methods(stack) if name.startswith("Churn")]
        assert all(callee in CHURN_CALLS.get(caller, ()) for caller, callee in zip(own, own[1:])), " ".join(stack)
        assert own.count("descend") <= 6 and (stack[1] == "[truncated]" or own[0] in ("main", "<clinit>")), stack
        seen.update(own)
    assert {"RedStep.common", "TanStep.common", "descend"} <= seen
    assert whole_share(recording.folded("--comm", "main", "--state", "running")) > 0.5


@pytest.mark.backends("bpf")
@pytest.mark.parametrize("collector", ["-XX:+UseG1GC", "-XX:+UseParallelGC"])
def test_no_frame_is_wrong_through_deoptimization_and_unloading(java, backend, folder, collector):
    recording = backend.record(folder, "-F", 4000, "--", *command(java, collector, "-Xmx64m", "Churn", 2500))
    assert_churn_has_only_known_calls(recording)


@pytest.mark.backends("bpf")
@pytest.mark.parametrize("scenario, waiter, holder, wait", [
    ("monitor", "Causes.post", "Causes.audit", "ObjectMonitor::enter"),
    ("lock", "Causes.postBehindGate", "Causes.auditBehindGate", "ReentrantLock.lock")])
def test_a_hot_lock_is_named_with_its_holders_method(java, backend, folder, scenario, waiter, holder, wait):
    recording = backend.record(folder, "--", *command(java, "Causes", scenario, 2000))
    verdict = first_lines(recording)
    assert verdict.count(f"waiting for a lock in {waiter} ") == 1
    assert re.search(f"behind ledger-background-auditor, .* in Causes.recomputeTotals under {holder}", verdict)
    assert re.search(rf"lock: {waiter} \(\S*{wait}\)", recording.read("report"))
    assert idle_share(recording.report(), "java.util.concurrent.ThreadPoolExecutor.getTask") > 0.9


@pytest.mark.backends("bpf")
def test_a_lone_waiter_that_wakes_to_look_still_waits_for_the_holder(java, backend, folder):
    recording = backend.record(folder, "--", *command(java, "Causes", "stall", 2500))
    # The last series of waits is cut off by the exit, so nobody ends it.
    blamed = recording.folded("--view", "blame", "--comm", "ledger-request-handler", "--time", "0,1.8")
    assert weight_in(blamed, "Causes.auditAtLength_[j]") > 0.7 * sum(blamed.values())


@pytest.mark.backends("bpf")
@pytest.mark.parametrize("collector", ["-XX:+UseG1GC", "-XX:+UseSerialGC"])
def test_long_collections_are_named(java, backend, folder, collector):
    recording = backend.record(folder, "--", *command(java, collector, "-Xmx128m", "Causes", "collection", 2000))
    verdict = first_lines(recording, "--state", "running,blocked")
    assert re.search(r"% of the time was spent paused for garbage collection", verdict)
    blamed = recording.folded("--view", "blame", "--comm", "cache-request-handler-0")
    collecting = sum(weight for stack, weight in blamed.items() if re.search(r"GC Thread|VM Thread", ";".join(stack)))
    assert collecting > 0.5 * sum(blamed.values())


@pytest.mark.backends("bpf")
def test_a_virtual_thread_shows_on_its_carrier(java, backend, folder):
    if version(java) < 21:
        pytest.skip("virtual threads came with Java 21")
    recording = backend.record(folder, "--", *command(java, "Causes", "virtual", 1000))
    carried = {stack: weight for stack, weight in recording.folded("--state", "running").items()
               if re.fullmatch(r"ForkJoinPool-1-worker-\d+", stack[0])}
    assert weight_in(carried, "Causes.serveVirtually_[j]", "Causes.recomputeTotals_[j]") > 0.7 * sum(carried.values())
    assert weight_in(carried, "jdk.internal.vm.Continuation.run_[j]", "Causes.serveVirtually_[j]")
    assert "outer frames were still on the heap" in recording.read("report", "--state", "running")


def pretend_version(pid, number):
    """Overwrites the version in the memory of a JVM that the test has started."""
    start, *_, path = next(line for line in Path(f"/proc/{pid}/maps").read_text().splitlines()
                           if line.endswith("/libjvm.so")).split()
    symbol = re.search(r"(\w+) . _ZN19Abstract_VM_Version17_vm_major_versionE",
                       subprocess.run(["nm", path], capture_output=True, text=True).stdout)
    if not symbol:
        pytest.skip("this libjvm.so is stripped")
    with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
        memory.seek(int(start.split("-")[0], 16) + int(symbol[1], 16))
        memory.write(struct.pack("i", number))


@pytest.mark.backends("bpf")
def test_an_unknown_version_falls_back_to_its_perf_map(java, backend, folder):
    if version(java) < 17:
        pytest.skip("perf maps came with Java 16")
    with blocked(*command(java, "-XX:+PreserveFramePointer", "Blocked")) as process:
        subprocess.run([java.with_name("jcmd"), str(process.pid), "Compiler.perfmap"], check=True)
        pretend_version(process.pid, 99)
        recording = backend.record(folder, "-p", process.pid, "--for", "300ms")
        os.remove(f"/tmp/perf-{process.pid}.map")
    assert "not of Java 99" in " ".join(recording.read("report").split())
    assert any("Blocked.outer(" in frame for stack in recording.folded() for frame in stack)
