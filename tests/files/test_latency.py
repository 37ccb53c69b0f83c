"""dwell latency and --slower-than, on stories."""
import json

import pytest

from harness import dwell
from stories import HOSTILE_NAMES, MS, SERVER, is_safe, sketch

FAST = "1 request {0} {1} :80\n1 run {0} {1} main;serve;parse\n1 wait {1} {2} main;libc.so.6:read;k:sk_wait_data\n"


def server(*slow):
    """100 requests of 1 ms in the first 200 ms, and then the rest of the story."""
    return "1 thread web\n2 thread worker pid=1\n" + "".join(
        FAST.format(start, start + 1, start + 2) for start in range(0, 200, 2)) + "\n".join(slow)


UPSTREAM = ("1 request 200 240 :80 blocked=39", "1 run 200 201 main;serve;parse",
            "1 wait 201 240 main;serve;audit_remote;libc.so.6:read;k:sk_wait_data socket=db:5432 role=reply")


def group_of(recording, *options):
    group, = json.loads(recording.read("latency", "--json", *options))["groups"]
    return group


def causes_of(recording, *options):
    return [(cause["extra_ns"] / MS, cause["text"]) for cause in group_of(recording, *options)["causes"]]


def test_percentiles_the_cause_and_the_slowest(folder):
    recording = sketch(folder, server(*UPSTREAM))
    group = group_of(recording)
    assert (group["name"], group["count"], group["max_ns"]) == (":80", 101, 40 * MS)
    assert group["p50_ns"] == group["p99_ns"] == pytest.approx(MS, rel=0.004)
    assert [bin["count"] for bin in group["histogram"]] == [100, 0, 0, 0, 1]
    cause, = group["causes"]
    assert (cause["state"], cause["extra_ns"]) == ("blocked", 39 * MS)
    assert cause["path"] == ["read", "audit_remote", "serve", "main"]
    assert {key: group["slowest"][0][key] for key in ("pid", "tid", "start_ns", "duration_ns", "blocked_ns")} == dict(
        pid=1, tid=1, start_ns=200 * MS, duration_ns=40 * MS, blocked_ns=39 * MS)
    assert "+39.0 ms  waiting for a reply from db:5432 in audit_remote under serve\n" in recording.read("latency")
    assert "39.0 ms more waiting for a reply from db:5432" in recording.report()["verdict"]["text"]


def test_a_row_counts_for_all_the_requests_that_it_stands_for(folder):
    group = group_of(sketch(folder, server("1 request 200 200.1 :80 count=900")))
    assert group["count"] == 1000 and group["p50_ns"] == pytest.approx(0.1 * MS, rel=0.004)


@pytest.mark.parametrize("story", [(), ("1 request 200 204 :80 runnable=4", "1 queue 200 204 main;serve busy=cc")])
def test_no_cause_is_claimed_for_even_requests_or_one_slight_delay(folder, story):
    recording = sketch(folder, server(*story))
    assert causes_of(recording) == [] and "slowest" not in recording.report()["verdict"]["text"]


def test_a_stall_does_not_hide_the_cause_of_the_others(folder):
    stall = ("1 request 300 800 :80", "1 run 300 800 main;serve;load count=500")
    group = group_of(sketch(folder, server(*UPSTREAM, *stall)))
    assert group["causes"][0]["path"][0] == "load" and "audit_remote" in group["next"]["causes"][0]["path"]


def test_the_callees_of_what_only_slow_requests_run_are_one_cause(folder):
    recording = sketch(folder, server("1 request 200 280 :80", "1 run 200 240 main;serve;keys;match count=40",
                                      "1 run 240 280 main;serve;keys;next count=40"))
    assert causes_of(recording) == [(80, "running in keys under serve")]


def test_waits_in_two_places_are_two_causes(folder):
    recording = sketch(folder, server("1 request 200 270 :80 blocked=70",
                                      "1 wait 200 240 main;retry;libc.so.6:nanosleep;k:do_nanosleep",
                                      "1 wait 240 270 main;back_off;libc.so.6:nanosleep;k:do_nanosleep"))
    assert causes_of(recording) == [(40, "sleeping in retry under main"), (30, "sleeping in back_off under main")]


def test_two_ways_to_one_wait_are_one_cause(folder):
    recording = sketch(folder, server("1 request 200 270 :80 blocked=70",
                                      "1 wait 200 240 main;a;reserve;retry;libc.so.6:nanosleep;k:do_nanosleep",
                                      "1 wait 240 270 main;b;reserve;retry;libc.so.6:nanosleep;k:do_nanosleep"))
    assert causes_of(recording) == [(70, "sleeping in retry under reserve")]


def test_a_wait_is_followed_to_the_thread_that_ended_it(folder):
    recording = sketch(folder, server(
        "1 request 200 250 :80 blocked=50", "2 run 190 250 start;rebuild count=60",
        "1 wait 200 250 main;serve;libc.so.6:pthread_mutex_lock;k:futex_wait by=2 waker=start;rebuild"))
    behind = group_of(recording)["causes"][0]["behind"]
    assert (behind["tid"], behind["state"], behind["path"][0]) == (2, "running", "rebuild")
    assert causes_of(recording, "--view", "blame") == [(50, behind["text"])]
    assert recording.folded("--slower-than", "10ms", "--view", "blame") == {("worker", "start", "rebuild"): 50_000}


def test_a_request_is_followed_from_thread_to_thread(folder):
    recording = sketch(folder, server("1 request 200 260 :80 last=2", "1 run 200 220 main;serve;decode count=20",
                                      "1 run 220 260 main;other count=40", "2 run 220 260 start;render count=40",
                                      "2 wait 0 220 start;take;k:futex_wait by=1"))
    assert recording.folded("--slower-than", "10ms") == {("web", "main", "serve", "decode"): 20_000,
                                                         ("worker", "start", "render"): 40_000}


def test_a_busy_event_loop_is_not_blamed_for_its_upstream(folder):
    recording = sketch(folder, server("1 request 200 250 :80 call=200,250,db:5432",
                                      "1 run 200 250 main;serve;parse count=50"))
    assert causes_of(recording) == [(50, "waiting for a reply from db:5432")]


def test_short_waits_from_between_requests_stay_outside_them(folder):
    recording = sketch(folder, server("1 request 210 230 :80 blocked=2", "1 run 210 230 main;serve weight=18 count=18",
                                      "1 short 200 240 main;libc.so.6:epoll_wait weight=22"))
    assert recording.folded("--slower-than", "10ms") == {("web", "main", "serve"): 18_000,
                                                         ("web", "[short waits]"): 2000}


def test_time_that_requests_share_counts_once_in_a_flame_graph(folder):
    recording = sketch(folder, server("1 request 200 240 :80", "1 request 210 250 :80",
                                      "1 run 200 250 main;serve count=50"))
    assert recording.folded("--slower-than", "10ms") == {("web", "main", "serve"): 50_000}


def test_slower_than_combines_with_other_filters_and_events(folder):
    recording = sketch(folder, server(*UPSTREAM, "1 count 200.5 200.5 main;serve event=page-faults weight=7",
                                      "1 count 0.5 0.5 main;serve event=page-faults weight=100",
                                      "1 call 201 240 main;serve call=read", "1 call 1 2 main call=read"))
    report = recording.report("--slower-than", "10ms")
    assert (report["weight"], report["idle_weight"], len(report["calls"])) == (40 * MS, 0, 1)
    assert recording.report("--slower-than", "0")["weight"] == 140 * MS
    assert recording.report("--slower-than", "10ms", "--time", "220ms,")["weight"] == 20 * MS
    assert recording.report("--slower-than", "10ms", "--state", "running")["weight"] == MS
    assert recording.report("--slower-than", "10ms", "--event", "page-faults")["weight"] == 7
    assert "the slowest took 40.0 ms" in dwell("report", "-i", recording.path, "--slower-than", "1").stderr


@pytest.mark.parametrize("view", ["wall", "blame", "critical-path"])
@pytest.mark.parametrize("name", ["folded", "html", "firefox", "speedscope", "perfetto", "svg"])
def test_every_export_takes_slower_than(folder, name, view):
    path = sketch(folder, server(*UPSTREAM, "2 wait 0 240 start;housekeeping by=timer")).path
    output = dwell("export", "-i", path, "-f", name, "--view", view, "--slower-than", "10ms", encoding=None).stdout
    assert name == "html" or (b"audit_remote" in output and b"housekeeping" not in output)


def test_script_and_firefox_list_requests(folder):
    recording = sketch(folder, server(*UPSTREAM))
    assert recording.read("script").count(" request: :80 <") == 101
    assert recording.read("script", "--slower-than", "10ms").count(" 40000000 request: :80 <40.0 ms>\n") == 1
    markers = json.loads(recording.read("export", "-f", "firefox"))["threads"][0]["markers"]
    times = [(start, end) for start, end, data in zip(markers["startTime"], markers["endTime"], markers["data"])
             if data["type"] == "Request"]
    assert len(times) == 101 and times[-1] == (200, 240)


def test_a_later_report_of_a_reply_replaces_the_earlier(folder):
    group = group_of(sketch(folder, server("1 request 200 201 :80 flags=1", "1 request 200 400 :80 flags=2")))
    assert (group["count"], group["max_ns"]) == (101, 200 * MS)


def test_a_recording_without_requests_says_how_to_make_one(folder):
    path = sketch(folder, SERVER).path
    for command in (("latency",), ("report", "--slower-than", "1ms")):
        assert "--requests" in dwell(*command, "-i", path, status=1).stderr


@pytest.mark.parametrize("name", HOSTILE_NAMES)
def test_hostile_names_stay_text(folder, name):
    word = "".join(f"\\x{byte:02x}" for byte in name)
    recording = sketch(folder, f"1 thread {word}\n2 thread {word}\n2 run 0 50 main;{word} count=50\n"
                               f"1 request 0 50 {word} blocked=50\n"
                               f"1 wait 0 50 main;{word} by=2 socket={word} role=reply")
    assert "behind" in recording.read("latency", "--slower-than", "0")
    for command in (("latency",), ("latency", "--json"), ("script",)):
        assert is_safe(recording.read(*command, "--slower-than", "0").replace("\t", " "))
    assert is_safe(recording.read("report"))
