"""The totals of what waits were for, on recordings written from short stories."""
from harness import dwell
from stories import MS, sketch

STORY = """
1 thread server
1 wait 0 50 main;libc.so.6:accept socket=0.0.0.0:80 role=listening
1 wait 50 60 main;libc.so.6:fsync file=/data/a
1 wait 60 80 main;libc.so.6:fsync file=/data/b
1 wait 80 95 main;libc.so.6:fsync file=/data/a
1 wait 95 99 main;libc.so.6:flock flock=/run/job holder=cron peer=7
1 wait 99 101 main;libc.so.6:read pipe=cc1 peer=8
1 wait 101 102 main;libc.so.6:read pipe=cc1 peer=9
1 call 50 60 main;libc.so.6:fsync call=fsync file=/data/a
1 queue 102 110 main throttled=/web
1 queue 110 112 main busy=backup peer=5
1 queue 112 113 main wake-up=
1 wait 113 120 main;k:handle_mm_fault;k:do_swap_page;k:io_schedule
1 wait 120 125 main;libc.so.6:write;k:ext4_write;k:try_to_free_mem_cgroup_pages;k:io_schedule
"""


def test_each_target_has_a_total_and_waiting_for_work_comes_last(folder):
    report = sketch(folder, STORY).report()
    assert report["targets"] == [
        {"kind": "file", "name": "/data/a", "weight": 25 * MS, "count": 2},
        {"kind": "file", "name": "/data/b", "weight": 20 * MS, "count": 1},
        {"kind": "lock", "name": "/run/job", "holder": "cron", "pid": 7, "weight": 4 * MS, "count": 1},
        {"kind": "pipe", "name": "cc1", "weight": 3 * MS, "count": 2},
        {"kind": "socket", "name": "0.0.0.0:80", "role": "listening", "weight": 50 * MS, "count": 1}]
    assert [(row["cause"], row["by"], row["weight"]) for row in report["cpu_queue"]] == [
        ("throttled", "/web", 8 * MS), ("busy", "backup", 2 * MS), ("wake-up", "", MS)]
    assert report["calls"][0]["target"] == {"kind": "file", "name": "/data/a"}


def test_totals_follow_filters_and_merging(folder):
    recording = sketch(folder, STORY)
    assert [(row["name"], row["weight"]) for row in recording.report("--time", "0.055,0.062")["targets"]] == [
        ("/data/a", 5 * MS), ("/data/b", 2 * MS)]
    recording.path.rename(folder / "first.data")
    other = sketch(folder, "2 thread other\n2 wait 0 30 main;libc.so.6:fsync file=/data/b\n")
    merged = dwell("report", "--json", folder / "first.data", other.path).stdout
    assert f'"name":"/data/b","weight":{50 * MS}' in merged.replace(" ", "")


def test_reclaim_and_swap_are_told_from_other_disk_waits(folder):
    weights = {row["kind"]: row["weight"] for row in sketch(folder, STORY).report()["waits"]}
    assert (weights["swap"], weights["reclaim"]) == (7 * MS, 5 * MS)
