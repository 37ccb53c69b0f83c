"""The verdict's links, the lists, the histogram of requests, interpreters' frames, tasks and command lines."""
import json
from pathlib import Path
from typing import Any

from pages import by_state, in_both_browsers, reported, show
from stories import BUILD_STORY, HOSTILE_NAMES, MS, SERVER, is_safe, sketch

TARGETS = """
1 thread server
1 wait 0 50 main;libc.so.6:accept socket=:80 role=listening
1 wait 50 60 main;log;libc.so.6:fsync file=/data/a
1 wait 60 80 main;save;libc.so.6:fsync file=/data/b
1 wait 80 95 main;log;libc.so.6:fsync file=/data/a
1 wait 95 97 main;libc.so.6:read pipe=cc1 peer=8
1 wait 97 98 main;libc.so.6:read pipe=cc1 peer=9
1 queue 98 106 main throttled=/web
1 call 0 50 main;libc.so.6:accept call=accept args=3
1 call 50 60 main;log;libc.so.6:fsync call=fsync args=4
1 call 60 80 main;save;libc.so.6:fsync call=fsync args=5
"""

REQUESTS = "1 thread web\n2 thread worker pid=1\n" + "".join(
    f"1 request {at} {at + 1} :80\n1 run {at} {at + 1} main;serve;parse\n1 run {at + 1} {at + 2} main;tidy\n"
    for at in range(0, 200, 2)) + """
1 request 200 240 :80 blocked=39
1 run 200 201 main;serve;parse
1 wait 201 240 main;serve;libc.so.6:pthread_mutex_lock;k:futex_wait by=2 lock=cache
1 call 201 240 main;serve;libc.so.6:pthread_mutex_lock call=futex
1 request 240 246 :80 blocked=6
1 wait 240 246 main;serve;libc.so.6:fsync;k:io_schedule file=/log
1 call 240 246 main;serve;libc.so.6:fsync call=fsync
2 run 0 246 start;refresh count=246
"""


@in_both_browsers
def test_the_verdicts_claims_lead_to_their_evidence(driver: Any, folder: Path) -> None:
    recording = sketch(folder, SERVER)
    page, findings = show(driver, recording, "threads=2&tab=functions"), recording.report()["verdict"]["findings"]
    assert page.texts("#verdict a") == [*(finding["text"] for finding in findings), "--view blame"]
    for finding in findings:
        page.choose("#verdict a", finding["text"])
        assert page.totals(only_shown=True) == {finding["kind"] or "running": finding["weight"]}
        assert page.text("#panel h2") == finding["call_site"]
    page.choose("#verdict a", "--view blame")
    blame = recording.report("--view", "blame")
    assert page.text("#views [aria-pressed=true]") == "Blame" and not page.text("#filters")
    assert sum(page.totals().values()) == blame["weight"] - blame["idle_weight"]


def test_what_was_waited_for_is_listed_sorted_and_chosen(driver: Any, folder: Path) -> None:
    recording = sketch(folder, TARGETS)
    page = show(driver, recording, "tab=awaited")
    assert page.rows() == [["25.0 ms44.6%", "2", "file", "/data/a"], ["20.0 ms35.7%", "1", "file", "/data/b"],
                           ["8.00 ms14.3%", "1", "CPU", "the CPU quota of the cgroup /web"],
                           ["3.00 ms5.4%", "2", "pipe", "a pipe shared with cc1"]]
    page.choose("#list th button", "Waited for")
    page.choose("#list th button", "Waited for")
    assert [row[2] for row in page.rows()] == ["CPU", "pipe", "file", "file"]
    page.go_to(tab="awaited", idle="1", range=f"{20 * MS}_{85 * MS}")
    weights = driver.execute_script(
        "return [...document.querySelectorAll('#list [data-weight]')].map(each => Number(each.dataset.weight))")
    assert weights == sorted((each["weight"] for each in recording.report("--time", "0.02,0.085")["targets"]),
                             reverse=True) == [30 * MS, 20 * MS, 15 * MS]
    page.choose("#list td button", "/data/b")
    assert page.text("#status").endswith(": 20.0 ms, 100%") and page.hover(page.box(0.5, 3)).startswith("save")


def test_slow_calls_are_listed_sorted_and_filtered(driver: Any, folder: Path) -> None:
    page = show(driver, sketch(folder, TARGETS), "tab=calls")
    assert page.rows() == [["20.0 ms", "0.060 s", "server (1)", "fsync(5) = 0"],
                           ["10.0 ms", "0.050 s", "server (1)", "fsync(4) = 0"]]
    page.choose("#idle")
    page.choose("#list th button", "Start")
    assert page.texts("#list td button") == ["fsync(5) = 0", "fsync(4) = 0", "accept(3) = 0"]
    page.go_to(tab="calls", range=f"{52 * MS}_{58 * MS}")
    page.choose("#list td button")
    assert len(page.rows()) == 1 and page.texts("#panel li") == ["fsync", "log", "main"]


@in_both_browsers
def test_choosing_requests_filters_everything_else(driver: Any, folder: Path) -> None:
    recording = sketch(folder, REQUESTS)
    page = show(driver, recording, "tab=calls")
    group, = json.loads(recording.read("latency", "--json"))["groups"]
    assert page.texts("#histogram .count") == [str(each["count"] or "") for each in group["histogram"]]
    for bar, least, calls in ((1, "999999ns", 2), (3, "4999999ns", 2), (5, "19999999ns", 1)):
        page.choose(f"#histogram button:nth-child({bar})")
        for button, view in (("Blame", "blame"), ("Critical", "critical-path"), ("Wall", "wall")):
            page.choose("#views button", button)
            assert by_state(page) == reported(recording, "--slower-than", least, "--view", view)
        assert len(page.rows()) == len(recording.report("--slower-than", least)["calls"]) == calls
    assert page.text("#filters") == "Requests of 20 ms or more ✕" and page.texts(".thread") == ["web1"]
    page.choose("#tabs button", "Waited for")
    assert page.texts("#list td button") == ["cache"]
    page.choose("#filters button")
    assert by_state(page) == reported(recording)


def test_one_request_can_be_chosen_from_the_list(driver: Any, folder: Path) -> None:
    recording = sketch(folder, REQUESTS)
    page = show(driver, recording)
    page.choose("#verdict a", "dwell latency")
    assert len(page.rows()) == 102 and page.rows()[0] == ["40.0 ms", "0.200 s", "web (1)", ":80"]
    page.choose("#list td button")
    assert by_state(page) == reported(recording, "--tid", "1", "--time", "0.2,0.24")
    assert page.texts("#histogram .count") == ["", "", "", "", "1"]


def test_the_verdicts_slowest_requests_lead_to_their_bar(driver: Any, folder: Path) -> None:
    recording = sketch(folder, REQUESTS)
    page = show(driver, recording)
    assert page.texts("#verdict a")[0] == "The slowest"
    page.choose("#verdict a")
    assert page.text("#filters") == "Requests of 20 ms or more ✕" and page.totals()["lock"] == 39 * MS


def test_an_interpreters_own_frames_are_folded(driver: Any, folder: Path) -> None:
    recording = sketch(folder, """1 thread python3
        1 run 0 30 py:Py_RunMain;py:eval;j:py:serve@4;py:call;py:eval;j:py:total@9;py:eval;libm.so:sin count=30""")
    page = show(driver, recording, "slice=0&search=call")
    tree = [row["function"] for row in recording.report("--top-down")["tree"]]
    assert [frame.split()[0] for frame in reversed(page.texts("#panel li"))] == tree and "call" not in tree
    assert page.texts("#panel li")[:3] == ["sin", "total source.c:9", "serve source.c:4"]
    assert page.text("#matched") == "Only in the interpreter's frames"
    page.choose("#native")
    assert len(page.texts("#panel li")) == 8 and page.text("#matched") == "100% matched, 30.0 ms"


def test_parked_tasks_have_a_view_and_their_idle_ones_are_folded(driver: Any, folder: Path) -> None:
    stacks = {"main.checkout;sync.(*Mutex).Lock;runtime.semacquire1": 5,
              "main.main;main.listen;internal/poll.(*FD).Accept": 1}
    recording = sketch(folder, "1 thread server\n1 wait 0 1000 runtime.mstart;runtime.sysmon;runtime.futex\n" + "".join(
        f"1 count {at} {at} runtime.goexit;{stack};runtime.gopark event=tasks weight={count * 100 * MS}\n"
        for stack, count in stacks.items() for at in range(50, 1000, 100)))
    waits = {wait["standing"]: wait["weight"] for wait in recording.report()["task_waits"]}
    page = show(driver, recording)
    page.choose("#verdict a", "waiting for a mutex")
    assert page.text("#views [aria-pressed=true]") == "Tasks" and page.text("#panel h2") == "main.checkout"
    assert page.totals() == {"tasks": waits["held up"]}
    page.choose("#idle")
    page.choose("#tabs button", "Waited for")
    assert page.totals() == {"tasks": sum(waits.values())}
    assert page.rows()[0] == ["5.00 s83.3%", "held up", "waiting for a mutex in main.checkout"]


def test_processes_are_known_by_their_command_lines(driver: Any, folder: Path) -> None:
    recording = sketch(folder, BUILD_STORY)
    page = show(driver, recording, "idle=1&tab=processes")
    assert page.texts(".thread span:first-child") == ["make -j2", "sh -c compile", "cc1 heavy.c", "sleep 0.5"]
    assert {row[4] for row in page.rows()} == {each["command"] for each in recording.report()["processes"]}
    assert "cc1 heavy.c" in [row[3] for row in page.rows()]
    page.choose("#list td button", "/usr/lib/cc1")
    assert by_state(page) == reported(recording, "--pid", "12")
    page = show(driver, recording, "tab=processes", ("--pid", "12"))
    assert [row[2] for row in page.rows()] == ["12"]


def test_hostile_commands_targets_and_requests_stay_text(driver: Any, folder: Path) -> None:
    words = ["".join(f"\\x{byte:02x}" for byte in name) for name in HOSTILE_NAMES]
    page = show(driver, sketch(folder, "".join(
        f"{tid} thread t command={word}\n{tid} wait 0 9 main;{word};libc.so.6:fsync file={word}\n"
        f"{tid} request 0 9 {word}\n{tid} call 0 9 main call=fsync args={word}\n"
        for tid, word in enumerate(words, 1))))
    for tab in ("awaited", "calls", "requests", "processes"):
        page.go_to(tab=tab)
        names = page.texts("#list td button")
        assert len(names) == len(words) and all(map(is_safe, names + page.texts(".thread, #verdict")))
        assert any(HOSTILE_NAMES[1].decode() in name for name in names) and not page.texts("img")
