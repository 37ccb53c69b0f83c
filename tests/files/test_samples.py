"""Every release opens the recordings of earlier ones. The files in tests/samples are never made again."""
import datetime

from harness import ROOT, Recording, dwell, weight_in

# dwell record --syscalls 20 -e page-faults -c 50 -- sh -c 'seq 200000 | sort -r -S 50M | tail -1; sleep 0.05'
VERSION_1 = Recording(ROOT / "tests" / "samples" / "version-1.data")


def test_version_1_keeps_its_totals():
    report = VERSION_1.report()
    assert (report["backend"], report["wall_ns"], report["finished"]) == ("bpf", 667779836, True)
    assert sorted((each["name"], each["running_ns"], each["runnable_ns"], each["blocked_ns"])
                  for each in report["threads"]) == [
        ("seq", 5061297, 62202241, 25538288), ("sh", 1643491, 32406678, 633729667),
        ("sleep", 1442856, 66004085, 50050812), ("sort", 28654098, 323140945, 27980726),
        ("sort", 39673461, 413109965, 79311803), ("tail", 3421375, 58291782, 441331188)]
    assert weight_in(VERSION_1.folded(), "sleep+0x64ae", "clock_nanosleep", "do_nanosleep_[k]") == 68067
    assert sum(VERSION_1.folded("--event", "page-faults").values()) == 3950
    assert "wait4(-1, 0x7ffc0cf1d12c, 0, NULL) = 28758" in VERSION_1.read("script")
    assert weight_in(VERSION_1.folded("--view", "critical-path"), "clock_nanosleep") > 50000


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
    assert f"\nStarted {start:%F %T} +0530\n" in dwell("report", VERSION_1.path, env={"TZ": "IST-5:30"}).stdout


def test_a_copy_counts_once(folder):
    (folder / "copy").write_bytes(VERSION_1.path.read_bytes())
    assert VERSION_1.report(folder / "copy") == VERSION_1.report()
