"""Each release of Go, whose table of functions and whose goroutines change from one to the next."""
import json
import re
import subprocess

import pytest

from go_programs import BUSY_CLIENTS, LINKINGS, QUIET_CLIENTS, go_program, loaded_server
from harness import WORKLOADS, dwell, started, weight_in, whole_share
from runtimes import versions
from steal import stolen_us

pytestmark = pytest.mark.runtimes

# What dwell calls the reasons in Go's dump. Up to 1.19, or 1.23 for a WaitGroup, they do not tell all apart.
REASONS = {
    "semacquire": {"mutex", "wait group"}, "sync.Mutex.Lock": {"mutex"}, "sync.RWMutex.RLock": {"mutex"},
    "sync.WaitGroup.Wait": {"wait group"}, "sync.Cond.Wait": {"condition"}, "sleep": {"sleep"},
    "chan send": {"channel send"}, "chan receive": {"channel receive"}, "select": {"select"},
    "select (no cases)": {"select"}, "IO wait": {"network accept", "network read", "network write"},
}


@pytest.fixture(params=versions("go", "/usr/bin/go"))
def go(request):
    if not request.param.exists():
        pytest.skip("Go is not installed")
    return request.param


@pytest.mark.backends("bpf")
@pytest.mark.parametrize("linking", LINKINGS)
def test_inlined_calls_have_their_frames_and_their_lines(go, linking, backend, folder):
    source = WORKLOADS / "inlined_call.go"
    recording = backend.record(folder, "--", go_program(go, source.name, linking))
    stacks = recording.folded("--state", "running")
    burning = {stack: weight for stack, weight in stacks.items() if "main.burn" in stack}
    assert whole_share(burning) > 0.99
    assert weight_in(burning, "main.main", "main.outer", "main.inlined_[i]", "main.burn") == sum(burning.values())
    call = source.read_text().splitlines().index("\t\tinlined(2000000)") + 1
    assert f"inlined_call.go:{call}" in recording.read("report", "--lines", "main.outer").replace(" ", "")


def shown_frames(frames):
    """Go's dump hides the runtime's functions, and the compiler's wrappers."""
    return [frame for frame in frames if not re.match(r"runtime\.|.*\.(gowrap|func)\d+$", frame[0])]


def parse_dump(text):
    """Maps each goroutine's number to its reason and its frames."""
    goroutines = {}
    for block in text.strip().split("\n\n"):
        number, reason = re.findall(r"^goroutine (\d+) \[(.*?)[],]", block)[0]
        frames = re.findall(r"^(\S+)\(.*\)\n\t(\S+)", block.split("created by")[0], re.MULTILINE)
        goroutines[number] = reason, shown_frames(frames)
    return goroutines


@pytest.mark.parametrize("linking", LINKINGS)
def test_stacks_agrees_with_the_dump_that_go_makes(go, linking):
    with started(go_program(go, "go/parked.go", linking)) as process:
        expected = parse_dump(json.loads(process.stdout.readline()))
        tasks = json.loads(dwell("stacks", "--json", "-p", process.pid).stdout)["tasks"]
        text = dwell("stacks", "-p", process.pid).stdout
    found = {task["name"]: task for task in tasks if task["name"] != "1"}  # That one made the dump.
    assert found.keys() == expected.keys() and len(found) >= 62
    for number, (reason, frames) in expected.items():
        task = found[number]
        assert task["reason"] in REASONS[reason] and task["stack"][-1] == "runtime.goexit"
        assert shown_frames(zip(task["stack"], task["sources"])) == frames
    assert len({task["reason"] for task in tasks}) == 10
    assert re.search(r"50 goroutines: .*\n +waiting for a mutex\n", text)


def mean_tasks(report, call_site):
    return sum(wait["mean_tasks"] for wait in report["task_waits"] if wait["call_site"] == call_site)


def about(count, report):
    return pytest.approx(count, rel=0.2 + stolen_us() * 1000 / report["wall_ns"])


def record_server(go, mode, backend, folder):
    with loaded_server(go, mode, **backend.user) as server:
        return backend.record(folder, "-p", server.pid, "--for", 1.5)


@pytest.mark.backends("bpf", "perf", "perf-user", "poll")
def test_the_headline_is_the_code_behind_a_mutex(go, backend, folder):
    recording = record_server(go, "mutex", backend, folder)
    headline = recording.read("report").splitlines()[3]
    assert re.match(r"On average \d+ goroutines were waiting for a mutex in main\.\(\*inventory\)\.reserve", headline)
    assert "sleeping in main.auditStock" in headline
    report = recording.report()
    assert mean_tasks(report, "main.(*inventory).reserve") == about(BUSY_CLIENTS - 1, report)
    assert whole_share(recording.folded("--event", "tasks")) == 1
    assert all(thread["wall_ns"] <= report["wall_ns"] for thread in report["threads"])


@pytest.mark.backends("bpf")
@pytest.mark.parametrize("mode, cause", [
    ("upstream", "waiting in net/http.(*Client).Get under main.(*shop).fetchPrice"),
    ("channel", "waiting to send on a channel in main.(*shop).queueReceipt")])
def test_the_headline_is_the_planted_cause(go, mode, cause, backend, folder):
    assert record_server(go, mode, backend, folder).report()["verdict"]["findings"][0]["text"].startswith(cause)


@pytest.mark.backends("bpf")
def test_a_healthy_servers_goroutines_are_idle(go, backend, folder):
    report = record_server(go, "healthy", backend, folder).report()
    idle = {wait["call_site"] for wait in report["task_waits"] if wait["standing"] == "idle"}
    assert idle >= {"net/http.(*conn).serve", "main.(*shop).receiptWorker", "main.expireCarts", "main.rotateKeys"}
    assert mean_tasks(report, "net/http.(*conn).serve") > 0.8 * QUIET_CLIENTS
    # On a busy host requests do queue now and then, behind a goroutine that has no CPU.
    assert sum(wait["mean_tasks"] for wait in report["task_waits"] if wait["standing"] != "idle") < 3
    assert all("reserve" in finding["text"] or "queueReceipt" in finding["text"]
               for finding in report["verdict"]["findings"] if finding["event"] == "tasks")


@pytest.mark.backends("bpf")
def test_a_crowd_is_sampled_fairly(go, backend, folder):
    with started(go_program(go, "go/parked.go"), 2000) as process:
        process.stdout.readline()
        report = backend.record(folder, "-p", process.pid, "--for", 2).report()
    assert mean_tasks(report, "main.takeOrder") == about(2002, report)
    assert mean_tasks(report, "main.lockLedger") == about(50, report)
    assert any("fair sample" in note for note in report["notes"])


@pytest.mark.backends("bpf", "perf", "poll")
def test_a_command_in_namespaces_of_its_own_whose_file_only_it_can_see(go, backend, folder):
    inside = ("unshare", "--user", "--map-root-user", "--mount", "--pid", "--fork", "--kill-child")
    if subprocess.run([*inside, "true"], **backend.user).returncode:
        pytest.skip("this user cannot make namespaces")
    (folder / "root").mkdir()
    script = f"mount -t tmpfs none root && cp {go_program(go, 'go/parked.go')} root && timeout 1.5 root/parked; true"
    report = backend.record(folder, "--", *inside, "sh", "-c", script).report()
    assert report["verdict"]["findings"][0]["call_site"] == "main.lockLedger"


@pytest.mark.backends("poll")
def test_an_unknown_version_gets_a_note_and_no_runtimes_gets_nothing(go, backend, folder):
    known, unknown = go_program(go, "go/parked.go"), folder / "parked"
    unknown.write_bytes(re.sub(rb"go1\.\d\d", b"go1.99", known.read_bytes()))
    unknown.chmod(0o755)
    for program, options in (unknown, ()), (known, ("--no-runtimes",)):
        with started(program, **backend.user) as process:
            process.stdout.readline()
            report = backend.record(folder, "-p", process.pid, "--for", 0.3, *options).report()
        assert not report["task_waits"]
        assert any("built with go1.99" in note for note in report["notes"]) == (program == unknown)
