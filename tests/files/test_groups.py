"""Reports by service, container and cgroup, and the filters for them."""
import pytest

from harness import dwell
from stories import HOSTILE_NAMES, MS, is_safe, sketch

POD = "/kubepods.slice/kubepods-pod1.slice/cri-containerd-" + "ab" * 32 + ".scope"
MACHINE = f"""
1 thread nginx command=nginx cgroup=/system.slice/web.service
2 thread worker pid=1 parent=1
3 thread nginx command=nginx cgroup=/system.slice/web.service/workers
4 thread postgres command=postgres cgroup=/system.slice/system-postgresql.slice/postgresql@15-main.service
5 thread python3 command=python3 cgroup={POD} container=cart
6 thread vim command=vim cgroup=/user.slice/user-1.slice/user@1.service/app.slice/terminal-7.scope
7 thread kworker/0:1 cgroup=/
8 thread make command=make cgroup=/system.slice/run-u12.service
9 thread old
""" + "".join(f"{tid} run 0 {tid} main\n{tid} wait {tid} 10 main;read\n" for tid in range(1, 10))


def groups(recording, by, *options):
    return {group["name"]: (group["processes"], group["running_ns"] // MS)
            for group in recording.report("--group-by", by, *options)["groups"]}


def test_a_service_is_named_after_its_container_or_unit_or_program(folder):
    assert groups(sketch(folder, MACHINE), "service") == {
        "web": (2, 6), "postgresql": (1, 4), "cart": (1, 5), "vim": (1, 6), "kernel": (1, 7), "make": (1, 8),
        "old": (1, 9)}


@pytest.mark.parametrize("by", ["service", "container", "cgroup"])
def test_the_groups_add_up_to_the_whole(folder, by):
    report = sketch(folder, MACHINE).report("--group-by", by)
    assert sum(group["weight"] for group in report["groups"]) == report["weight"] == 90 * MS


def test_the_table_has_whole_names_and_a_row_for_the_rest(folder):
    recording = sketch(folder, MACHINE)
    assert f"  {POD} (1 process)\n" in recording.read("report", "--group-by", "cgroup")
    rows = [line.split() for line in recording.read("report", "--group-by", "container").splitlines()[-2:]]
    assert [row[:5] for row in rows] == [["[none]", "(7", "processes)", "80.0", "ms"],
                                         ["cart", "(1", "process)", "10.0", "ms"]]
    assert "and 5 more" in recording.read("report", "--group-by", "service", "-n", "2")


@pytest.mark.parametrize("option, value, tids", [
    ("--cgroup", "/system.slice/web.service", [1, 2, 3]), ("--cgroup", "/system.slice/web.service/", [1, 2, 3]),
    ("--cgroup", "/system.slice/web", []), ("--cgroup", "*/postgresql@*", [4]), ("--container", "cart", [5]),
    ("--container", "c?rt", [5]), ("--container", "car", [])])
def test_filters_choose_whole_processes(folder, option, value, tids):
    assert [thread["tid"] for thread in sketch(folder, MACHINE).report(option, value)["threads"]] == tids


def test_a_filter_that_matches_nothing_lists_what_there_is(folder):
    done = dwell("report", "-i", sketch(folder, MACHINE).path, "--container", "web")
    assert "nothing in the recording matches --container; its processes are in none and cart" in done.stderr


def test_hostile_names_stay_text(folder):
    words = ["".join(f"\\x{byte:02x}" for byte in name) for name in HOSTILE_NAMES]
    recording = sketch(folder, "".join(f"{tid} thread a cgroup=/{word} container={word}\n{tid} run 0 1 main\n"
                                       for tid, word in enumerate(words, 1)))
    for by in ("service", "container", "cgroup"):
        assert is_safe(recording.read("report", "--group-by", by))
        assert len(groups(recording, by)) == len(words)
