"""What record --push sends, against stand-ins for the servers."""
import collections
import json
import os
import re
import shutil
import socket
import subprocess

import pytest

from harness import Recording, dwell, record, started, workload
from stores import Collector, Pyroscope
from toolchains import built


@pytest.fixture(params=[Pyroscope, Collector])
def store(request):
    request.param.need_decoder()
    with request.param() as running:
        yield running


@pytest.fixture
def programs_name_services(folder):
    (group,) = record(folder, "--", "sleep", 0.05).report("--group-by", "service")["groups"]
    (folder / "dwell.data").unlink()
    if group["name"] != "sleep":
        pytest.skip("the tests run in a container or a unit, whose name every service would have")


def summed(profiles, kind="wall"):
    stacks = collections.Counter()
    for profile in profiles:
        for sample_type, _, stack, value in profile.samples:
            stacks[stack] += value * (sample_type == kind)
    return +stacks


def files_in(folder):
    return [Recording(path) for path in sorted(folder.glob("part.*"))]


def assert_totals_equal(profiles, files):
    threads = [thread for file in files for thread in file.report()["threads"]]
    for kind, states in {"wall": ["wall"], "cpu": ["running"], "waiting": ["runnable", "blocked"]}.items():
        assert sum(profile.total(kind) for profile in profiles) == \
            sum(thread[f"{state}_ns"] for thread in threads for state in states) > 0, kind


@pytest.mark.backends("bpf", "perf", "poll")
def test_the_totals_and_stacks_are_those_of_the_same_runs_files(backend, folder, store):
    backend.dwell("record", *store.options, "--rotate", "500ms", "-o", folder / "part", "--",
                  workload("work_and_rest.c"), 2)
    profiles, files, in_files = store.profiles(), files_in(folder), collections.Counter()
    for file in files:
        for stack, weight_us in file.folded().items():
            in_files[tuple(re.sub(r"_\[.\]$", "", name) for name in stack[1:])] += weight_us

    assert len(profiles) == len(files) >= 2
    assert_totals_equal(profiles, files)
    pushed = summed(profiles)
    assert any("rest" in stack for stack in pushed)
    for stack in pushed | in_files:
        assert pushed[stack] / 1000 == pytest.approx(in_files[stack], abs=len(files)), stack


@pytest.mark.backends("bpf")
@pytest.mark.usefixtures("programs_name_services")
def test_labels_give_the_service_host_state_wait_and_idleness_but_no_command_line(backend, folder, store):
    program = shutil.copy(workload("work_and_rest.c"), folder / "shop")
    done = backend.dwell("record", *store.options, "-F", 999, "--label", "zone=eu 1", "--", program, 1, "hunter2",
                         cwd=folder)
    (profile,) = store.profiles()

    assert sorted(profile.labels.values()) == sorted(["shop", socket.gethostname(), "eu 1"])
    assert {"state": "running", "idle": "false"} in [labels for _, labels, stack, _ in profile.samples
                                                     if "work" in stack]
    assert {(labels["wait"], labels["idle"]) for _, labels, stack, _ in profile.samples
            if "rest" in stack and labels["state"] == "blocked"} == {("sleep", "false")}
    assert "hunter2" not in repr(profile)
    assert os.listdir(folder) == ["shop"]
    assert re.fullmatch(r"dwell: 1 profile with .* of threads' time was accepted by 127.0.0.1:\d+ \(.*\)\n",
                        done.stderr)


@pytest.mark.backends("bpf")
def test_the_defaults_are_a_low_rate_and_no_wakers_unless_they_are_asked_for(backend, folder):
    def pushed_with(*options):
        with Pyroscope() as store:
            backend.dwell("record", *store.options, *options, "-o", folder / "part", "--", "sleep", 0.1)
        (file,) = files_in(folder)
        interval_ms = json.loads(file.read("export", "--format", "firefox"))["meta"]["interval"]
        has_wakers = file.report()["has_wakers"]
        file.path.unlink()
        return round(1000 / interval_ms), has_wakers

    assert pushed_with() == (19, False)
    assert pushed_with("-F", 99, "--wakers") == (99, True)


@pytest.mark.backends("bpf")
def test_a_large_profile_is_split_to_fit(backend, folder, store):
    backend.dwell("record", *store.options, "-F", 9999, "-o", folder / "part", "--", workload("branching.c"), 3)
    profiles, files = store.profiles(), files_in(folder)
    if len(files[0].folded()) <= 16000:
        pytest.skip("this machine did not take enough samples")
    assert len(profiles) > len(files)
    assert_totals_equal(profiles, files)


@pytest.mark.backends("bpf")
def test_a_very_deep_stack_keeps_its_innermost_frames_and_is_marked(backend, folder, store):
    backend.dwell("record", *store.options, "-F", 499, "--", built("odd_frames.c", "gcc"), "deepest")
    deep = [stack for stack in summed(store.profiles()) if "work_and_rest" in stack]
    assert deep and all(stack[:2] == ("[truncated]", "recurse") for stack in deep)


@pytest.mark.backends("bpf")
@pytest.mark.usefixtures("programs_name_services")
def test_no_more_than_a_hundred_services_have_names(backend, folder):
    Collector.need_decoder()
    for number in range(120):
        (folder / f"program{number}").symlink_to(shutil.which("sleep"))
    with Collector() as store:
        backend.dwell("record", *store.options, "--rotate", "200ms", "-o", folder / "part", "--", "sh", "-c",
                      "for program in ./program*; do $program 0.005; done", cwd=folder)
    profiles = store.profiles()
    services = {profile.service for profile in profiles}
    assert len(services) == 101 and {"sh", "program0", "other"} <= services
    assert_totals_equal(profiles, files_in(folder))


def test_a_label_can_name_the_service_and_the_host(store):
    dwell("record", *store.options, "--label", "service_name=shop", "--label", "host.name=web1", "--", "sh", "-c",
          "sleep 0.1; sleep 0.1")
    (profile,) = store.profiles()
    assert profile.service == "shop" and sorted(profile.labels.values()) == ["shop", "web1"]


@pytest.mark.backends("bpf")
def test_each_of_a_crowd_has_its_cgroup_in_the_first_profile(backend, folder):
    crowd = "exec 3<&0; for i in $(seq 1500); do (read line <&3) & done; echo ready; wait"
    with started("sh", "-c", crowd, stdin=subprocess.PIPE) as parent:
        parent.stdout.readline()
        backend.dwell("record", "-p", parent.pid, "--children", "--rotate", "100ms", "--for", "1s", "-o",
                      folder / "part")
    (group,) = files_in(folder)[0].report("--group-by", "cgroup")["groups"]
    assert group["name"].startswith("/") and group["processes"] == 1501
