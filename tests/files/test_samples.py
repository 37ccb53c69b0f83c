"""Every release opens the recordings of earlier ones. The files in tests/samples are never made again."""
import datetime
import json

from harness import ROOT, Recording, dwell, weight_in

# dwell record --syscalls 20 -e page-faults -c 50 -- sh -c 'seq 200000 | sort -r -S 50M | tail -1; sleep 0.05'
VERSION_1 = Recording(ROOT / "tests" / "samples" / "version-1.data")
# dwell record --syscalls 20 -- python3 app.py, in which two threads compute and one answers a request, beside a build
VERSION_2 = Recording(ROOT / "tests" / "samples" / "version-2.data")
# dwell record -F 99 --last 1s --trigger request:400ms -- ./rare_stalls 3 upstream 1.2
VERSION_2_REQUESTS = Recording(ROOT / "tests" / "samples" / "version-2-requests.data")
# A story (see stories.py) of one process in a systemd unit and one in a container
VERSION_2_CGROUPS = Recording(ROOT / "tests" / "samples" / "version-2-cgroups.data")


def thread_times(report):
    return sorted((each["name"], each["running_ns"], each["runnable_ns"], each["blocked_ns"])
                  for each in report["threads"])


def test_version_1_keeps_its_totals():
    report = VERSION_1.report()
    assert (report["backend"], report["wall_ns"], report["finished"]) == ("bpf", 667779836, True)
    assert thread_times(report) == [
        ("seq", 5061297, 62202241, 25538288), ("sh", 1643491, 32406678, 633729667),
        ("sleep", 1442856, 66004085, 50050812), ("sort", 28654098, 323140945, 27980726),
        ("sort", 39673461, 413109965, 79311803), ("tail", 3421375, 58291782, 441331188)]
    assert weight_in(VERSION_1.folded(), "sleep+0x64ae", "clock_nanosleep", "do_nanosleep_[k]") == 68067
    assert sum(VERSION_1.folded("--event", "page-faults").values()) == 3950
    assert "wait4(-1, 0x7ffc0cf1d12c, 0, NULL) = 28758" in VERSION_1.read("script")
    assert weight_in(VERSION_1.folded("--view", "critical-path"), "clock_nanosleep") > 50000


def test_version_2_keeps_its_totals_targets_and_python_frames():
    report = VERSION_2.report()
    assert (report["backend"], report["wall_ns"], report["finished"]) == ("bpf", 542612511, True)
    assert thread_times(report) == [
        ("cruncher", 119708145, 199509717, 86694182), ("python3", 165561780, 207359436, 169691295),
        ("upstream", 1747617, 23253166, 223891691)]
    assert [process["command"] for process in report["processes"]] == ["python3 app.py"]
    assert report["targets"][0] == {"kind": "socket", "name": "127.0.0.1:45678", "role": "awaiting reply",
                                    "weight": 55714315, "count": 1}
    assert report["cpu_queue"][0] == {"cause": "busy", "by": "cc1", "weight": 273830929, "count": 80}
    assert weight_in(VERSION_2.folded("--state", "blocked"), "ask (app.py)_[j]", "recv") == 55714
    assert "recvfrom(5<TCP>, 0x7f8506e11d90, 1, 0, NULL, NULL) = 1" in VERSION_2.read("script")


def test_version_2_keeps_its_requests_and_its_trigger():
    group = json.loads(VERSION_2_REQUESTS.read("latency", "--json"))["groups"][0]
    assert (group["name"], group["count"], group["max_ns"]) == ("127.0.0.1:51073", 452, 600360191)
    assert group["causes"][0]["target"]["name"] == "127.0.0.1:52169"
    assert "a request of 600 ms in thread 17943" in VERSION_2_REQUESTS.report()["verdict"]["text"]


def test_version_2_keeps_its_cgroups_and_containers_and_opens_without_them():
    def groups(recording, by):
        return {group["name"]: group["weight"] for group in recording.report("--group-by", by)["groups"]}

    assert groups(VERSION_2_CGROUPS, "cgroup") == {"/system.slice/web.service": 3000000, "/docker/0123": 5000000}
    assert groups(VERSION_2_CGROUPS, "service") == {"web": 3000000, "cart": 5000000}
    assert groups(VERSION_2, "service") == {"python3": VERSION_2.report()["weight"]}


def test_the_gil_has_the_same_time_under_locks_though_its_waits_time_out():
    text = VERSION_2.read("report")
    assert "218 ms  GIL, 63 waits" in text and "218 ms  the GIL, 63 waits" in text


def test_a_recording_can_come_through_a_pipe_and_be_cut():
    content = VERSION_1.path.read_bytes()
    whole = dwell("export", "--format", "folded", "-i", "-", input=content, encoding=None)
    assert whole.stdout.decode() == VERSION_1.read("export", "--format", "folded") and not whole.stderr
    assert b"incomplete" in dwell("report", "-i", "-", input=content + content[12:99], encoding=None).stderr
    for start, cause in ((content[:20], b"cut short"), (content[:20] + bytes(8) + content[28:], b"damaged")):
        assert cause in dwell("report", "-i", "-", input=start, encoding=None, status=1).stderr


def test_the_report_has_the_time_of_day_in_the_local_zone():
    zone = datetime.timezone(datetime.timedelta(hours=5, minutes=30))
    start = datetime.datetime.fromtimestamp(VERSION_1.report()["start_unix_ns"] // 10**9, zone)
    assert start.year >= 2025
    assert f"; started {start:%F %T} +0530\n" in dwell("report", VERSION_1.path, env={"TZ": "IST-5:30"}).stdout


def test_a_copy_counts_once(folder):
    (folder / "copy").write_bytes(VERSION_1.path.read_bytes())
    assert VERSION_1.report(folder / "copy") == VERSION_1.report()


def test_version_1_gets_the_idle_rule():
    idle = {(wait["call_site"], wait["function"]): wait["idle"] for wait in VERSION_1.report()["waits"]}
    assert idle["dash+0xbcbf", "wait4"] and idle["tail+0xafc5", "read"]
    assert not idle["seq+0x3613", "fwrite_unlocked"] and not idle["sort+0xb25c", "pthread_mutex_lock"]
