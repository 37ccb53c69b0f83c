"""record --last: nothing is written until something is slow, and then a file says what it was."""
import re
import signal
import time

import pytest

from flights import CAUSES, STALL_NS, flight, flight_files, names_cause
from harness import assert_time_adds_up, dwell, wait_until, weight_in
from steal import stolen_us


def finish(recorder):
    messages = recorder.communicate(timeout=60)[1]
    assert recorder.returncode == 0, messages
    if stolen_us() > 200000:
        pytest.skip("the hypervisor held a CPU for long enough to be a stall of its own")
    return messages


@pytest.mark.backends("bpf")
@pytest.mark.parametrize("trigger", ["request", "syscall", "wait"])
def test_each_stall_gets_a_file_with_its_lead_up_and_its_cause(backend, trigger, folder):
    stalls = list(zip(CAUSES, (1.6, 4.6, 7.6)))
    with flight(backend, folder, ("--last", "1s", "--trigger", f"{trigger}:400ms"), 9.2, stalls) as recorder:
        messages = finish(recorder)
    files = flight_files(folder)

    assert len(files) == 3, messages
    for file, kind in zip(files, CAUSES):
        report = file.report()
        assert re.fullmatch(r"flight\.\d{8}-\d{6}\.\d{3}", file.path.name)
        assert f"wrote {file.path}. {report['trigger']}" in messages
        # The holder's sleep is itself a slow call, and a little longer than the wait behind it.
        assert names_cause(file, kind) or (kind == "lock" and "rebuild_table" in report["trigger"]), messages
        began_ns = float(re.search(r"began at ([\d.]+) s", report["trigger"])[1]) * 1e9
        assert 0.99e9 <= began_ns < 3e9 and report["wall_ns"] >= began_ns + STALL_NS + 0.4e9
        assert weight_in(file.folded(), "handle_request", CAUSES[kind][0]) * 1000 >= 0.8 * STALL_NS
        assert_time_adds_up(report, carried_ns=STALL_NS)


def test_idle_waits_write_nothing_and_sigusr2_writes_the_last_seconds(backend, folder):
    # The main thread sleeps through the run, and the spare threads wait for work.
    with flight(backend, folder, ("--last", "1s", "--trigger", "wait:400ms"), 60) as recorder:
        time.sleep(3.2)
        early = flight_files(folder)
        recorder.send_signal(signal.SIGUSR2)
        wait_until(lambda: flight_files(folder), "a file")
        recorder.send_signal(signal.SIGINT)
        messages = finish(recorder)
    files = flight_files(folder)

    assert not early and len(files) == 1, messages
    report = files[0].report()
    assert report["verdict"]["text"].startswith("Triggered by SIGUSR2.")
    assert 1e9 <= report["wall_ns"] < 3e9
    assert weight_in(files[0].folded(), "serve") > 0


@pytest.mark.backends("bpf")
def test_a_storm_shares_a_file(backend, folder):
    stalls = [("sleep", 0.2 + 0.7 * i) for i in range(4)]
    with flight(backend, folder, ("--last", "2s", "--trigger", "wait:400ms"), 3.5, stalls) as recorder:
        messages = finish(recorder)

    assert len(flight_files(folder)) == 1, messages
    assert "Triggered by 4 slow events" in messages


@pytest.mark.backends("bpf")
def test_a_hang_is_written_while_it_lasts_and_only_once(backend, folder):
    with flight(backend, folder, ("--last", "1s", "--trigger", "wait:400ms"), 60, [("hang", 0.5)]) as recorder:
        wait_until(lambda: flight_files(folder), "a file")
        time.sleep(1.5)
        recorder.send_signal(signal.SIGINT)
        messages = finish(recorder)

    assert len(flight_files(folder)) == 1, messages
    assert "had not ended: waiting for a lock in look_up_row" in messages


@pytest.mark.backends("poll")
def test_keep_leaves_the_newest_files(backend, folder):
    written = []
    with flight(backend, folder, ("--last", "1s", "--keep", 2), 60) as recorder:
        for _ in range(4):
            recorder.send_signal(signal.SIGUSR2)
            written.append(re.match(r"dwell: wrote (\S+)\. ", recorder.stderr.readline())[1])

    assert [str(file.path) for file in flight_files(folder)] == written[2:]


def test_a_command_keeps_its_status_and_a_quiet_run_says_that_it_wrote_nothing(folder):
    done = dwell("record", "--last", 5, "--trigger", "wait:10s", "--", "sh", "-c", "exit 3", cwd=folder, status=3)

    assert "wrote no file" in done.stderr
    assert not list(folder.iterdir())


@pytest.mark.parametrize("options, status, message", [
    ("--trigger wait:1s", 2, "--trigger needs --last"),
    ("--last 1 --trigger cpu:1s", 2, "request:TIME, syscall:TIME or wait:TIME"),
    ("--last 1 --trigger wait", 2, "request:TIME, syscall:TIME or wait:TIME"),
    ("--last 1 --trigger wait:soon", 2, "not 'soon'"),
    ("--last 0", 2, "--last takes"),
    ("--last 1 --rotate 1", 2, "give one of them"),
    ("--last 1 -o -", 2, "-o must name one"),
    ("--last 1 -o missing/flight", 1, "cannot create files in missing"),
    ("--last 1 --trigger request:1s --backend poll", 1, "needs the bpf back end"),
])
def test_bad_options_are_refused_before_the_command_runs(folder, options, status, message):
    assert message in dwell("record", *options.split(), "--", "touch", "ran", cwd=folder, status=status).stderr
    assert not list(folder.iterdir())
