"""What waits were for: files, sockets, pipes and file locks. The workload says what the right names are."""
import json
import os
import subprocess

import pytest

from backends import IS_EMULATED
from harness import WORKLOADS, dwell, started, wait_until

PROGRAM = ("/usr/bin/python3", "-S", "-B")
ROUNDS, PAUSE_S = 4, 0.15 if IS_EMULATED else 0.05
PLANTED_NS = ROUNDS * PAUSE_S * 1e9
each_reader = pytest.mark.backends("bpf", "bpf-no-wakers", "perf", "poll")
with_wakers = pytest.mark.backends("bpf", "perf", "poll")  # On `bpf`, the waker is the other side.
bpf_only = pytest.mark.backends("bpf", "bpf-no-wakers")
in_guests = pytest.mark.core  # These read the kernel's types that differ most between releases.


@pytest.fixture
def command(folder, monkeypatch):
    """A copy that every user can read."""
    monkeypatch.setenv("ROUNDS", str(ROUNDS))
    monkeypatch.setenv("PAUSE_S", str(PAUSE_S))
    (folder / "wait_targets.py").write_text((WORKLOADS / "wait_targets.py").read_text())
    return (*PROGRAM, folder / "wait_targets.py")


@pytest.fixture
def run(backend, folder, command):
    """Records a scenario. Returns what it printed, and the targets of its first process."""
    if IS_EMULATED and backend.name != "bpf":
        pytest.skip("only BPF depends on the kernel's types, and the guests are slow")

    def run(scenario):
        recording = backend.record(folder, "--", *command, *scenario.split())
        return json.loads(recording.stdout), recording.report("--comm", "python3", "--all")["targets"]
    return run


def weight(targets, **members):
    return sum(target["weight"] for target in targets if members.items() <= target.items())


def assert_has_planted_wait(targets, **members):
    """On a busy machine the waiter is late to begin each wait, and procfs can miss one."""
    assert weight(targets, **members) > PLANTED_NS * 0.4, targets


def needs_a_disk(folder):
    if subprocess.check_output(["stat", "-fc", "%T", folder], text=True).strip() in ("tmpfs", "ramfs"):
        pytest.skip("the temporary folder is not on a disk")


@each_reader
@pytest.mark.parametrize("scenario", ["ask AF_INET", "ask AF_INET6 60", "ask AF_UNIX", "ask_by_udp connected"])
def test_a_client_waits_for_its_upstream(run, scenario):
    truth, targets = run(scenario)
    assert_has_planted_wait(targets, kind="socket", name=truth["upstream"], role="awaiting reply")


@bpf_only
def test_a_udp_client_that_did_not_connect_waits_for_whoever_answered(run):
    truth, targets = run("ask_by_udp unconnected")
    assert_has_planted_wait(targets, name=truth["upstream"], role="awaiting reply")


@each_reader
@pytest.mark.parametrize("backlog", [0, 8])
def test_a_server_has_one_name_for_all_its_clients_and_a_role_for_each_phase(run, backlog):
    truth, targets = run(f"serve {backlog}")
    assert {target["name"] for target in targets if target["kind"] == "socket"} == {truth["listener"]}
    for role in ("listening", "awaiting request", "owing reply"):
        assert_has_planted_wait(targets, role=role)


@each_reader
@pytest.mark.parametrize("kind", [pytest.param("Epoll", marks=in_guests), "Poll", "Select"])
def test_an_event_loop_waits_for_its_upstream_only_while_a_request_is_outstanding(backend, run, kind):
    # Only BPF can put a reply and a request in order when they share a jiffy.
    truth, targets = run(f"loop {kind} {0 if backend.name == 'bpf' else 0.011}")
    assert_has_planted_wait(targets, name=truth["upstream"], role="awaiting reply")
    assert_has_planted_wait(targets, name=truth["listener"], role="listening")
    assert weight(targets, name=truth["upstream"]) < (truth["asking_s"] + PAUSE_S / 2) * 1e9


@each_reader
def test_an_event_loop_does_not_wait_for_a_socket_whose_one_shot_is_spent(run):
    truth, targets = run("spent_one_shot")
    assert_has_planted_wait(targets, name=truth["listener"], role="listening")
    assert weight(targets, name=truth["silent"]) < PAUSE_S * 1e9


@with_wakers
@pytest.mark.parametrize("kind", ["pipe", "socketpair"])
def test_a_pipe_is_named_by_the_process_at_its_other_end(run, kind):
    truth, targets = run(f"read_from_child {kind}")
    assert_has_planted_wait(targets, kind="pipe", name="producer", pid=truth["pid"])


@with_wakers
@pytest.mark.parametrize("kind", ["flock", "posix", pytest.param("ofd", marks=in_guests)])
def test_a_file_lock_names_its_holder(run, kind):
    truth, targets = run(f"lock {kind}")
    assert_has_planted_wait(targets, kind="lock", name=truth["path"], holder="hoarder", pid=truth["pid"])


@each_reader
def test_two_files_synced_from_one_call_site_are_told_apart(run, folder):
    needs_a_disk(folder)
    truth, targets = run("sync")
    assert all(weight(targets, kind="file", name=path) for path in truth["paths"]), targets


@bpf_only
def test_a_page_fault_names_the_mapped_file(backend, folder, command):
    needs_a_disk(folder)
    recording = backend.record(folder, "--wait-threshold", 0, "--", *command, "fault")
    report = recording.report("--focus", "filemap_fault", "--ignore", "fsync", "--state", "blocked")
    assert report["targets"][0]["name"] == json.loads(recording.stdout)["path"]
    assert sum(target["weight"] for target in report["targets"]) > 0.9 * report["weight"]


@in_guests
@bpf_only
def test_a_descriptor_that_is_reused_during_a_wait_never_gives_the_new_name(backend, folder, command):
    recording = backend.record(folder, "--syscalls", 1, "--", *command, "reuse")
    reads = [call for call in recording.report("--all")["calls"] if call["syscall"] == "read"]
    assert reads
    assert "decoy" not in json.dumps([reads, recording.report()["targets"]])


@each_reader
def test_a_slow_call_says_what_it_waited_for(backend, folder, command):
    done = backend.dwell("trace", "--duration", 10, "--json", "-o", folder / "calls", "--", *command, "ask", "AF_INET")
    targets = [json.loads(line)["target"] for line in (folder / "calls").read_text().splitlines()]
    assert {"kind": "socket", "name": json.loads(done.stdout)["upstream"], "role": "awaiting reply"} in targets


@pytest.mark.parametrize("scenario, phrase", [
    ("ask AF_INET", "a reply from {upstream}"), ("read_from_child pipe", "a pipe shared with producer ({pid})"),
    ("lock ofd", "the lock on {path}, held by hoarder ({pid})")])
def test_stacks_says_what_a_thread_waits_for(folder, command, scenario, phrase):
    with started(*command, *scenario.split(), cwd=folder, env={**os.environ, "PAUSE_S": "600"}) as process:
        phrase = "waits for " + phrase.format(**json.loads(process.stdout.readline()))
        wait_until(lambda: phrase in dwell("stacks", "-p", process.pid).stdout, phrase)
        assert json.loads(dwell("stacks", "--json", "-p", process.pid).stdout)["threads"][0]["target"]["name"]


@each_reader
def test_a_wait_that_outlasts_the_recording_has_its_target(backend, folder, command):
    with started(*command, "lock", "flock", cwd=folder, env={**os.environ, "PAUSE_S": "600"},
                 **backend.user) as process:
        truth = json.loads(process.stdout.readline())
        wait_until(lambda: "in flock(" in dwell("stacks", "-p", process.pid).stdout, "the wait")
        targets = backend.record(folder, "-p", process.pid, "--for", "300ms").report()["targets"]
    assert [(target["name"], target["holder"]) for target in targets] == [(truth["path"], "hoarder")]
