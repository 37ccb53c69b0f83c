"""The command keeps its streams, signals and status, and each failure gets one clear line."""
import os
import pty
import shlex
import re
import signal
import stat
import subprocess

import pytest

from backends import BACKENDS
from harness import DWELL, Recording, as_nobody, dwell, record, started, wait_until_recording
from marks import needs_root
from steal import stolen_us


def one_line(done):
    assert done.stderr.startswith("dwell") and done.stderr.count("\n") == 1, done.stderr
    return done.stderr


@pytest.mark.core
def test_the_command_keeps_its_streams_and_status(backend, folder):
    recording = backend.record(folder, "-q", "--", "sh", "-c", "cat; echo oops >&2; exit 7", input="hello\n", status=7)

    assert (recording.stdout, recording.stderr) == ("hello\n", "oops\n")
    assert stat.S_IMODE(recording.path.stat().st_mode) == 0o600


def test_the_command_inherits_nothing_of_dwell(backend, folder):
    command = ("sh", "-c", "ls /proc/$$/fd; ulimit -Sn; exec grep -E '^Sig(Blk|Ign)' /proc/self/status")
    alone = subprocess.run(command, capture_output=True, text=True, check=True).stdout

    assert backend.record(folder, "--", *command).stdout == alone


def test_a_signal_to_dwell_reaches_the_command(backend, folder):
    with started(*backend.command("record", "-o", folder / "data", "--", "sleep", 100), **backend.user) as recorder:
        wait_until_recording(folder / "data")
        recorder.terminate()
        assert recorder.wait(60) == 128 + signal.SIGTERM
    assert Recording(folder / "data").report()["threads"][0]["name"] == "sleep"


def test_ctrl_c_reaches_the_command_once(folder):
    # The trap writes to a file, as a terminal discards its pending output just after it sends the signal.
    script = f"trap 'echo caught >>{folder}/signals' INT; echo ready; sleep 100; sleep 0.3; exit 3"
    pid, terminal = pty.fork()
    if not pid:
        os.execv(DWELL, [DWELL, "record", "-q", "-o", str(folder / "data"), "--", "sh", "-c", script])
    with os.fdopen(terminal, "r+b", buffering=0) as screen:
        assert b"ready" in screen.readline()
        wait_until_recording(folder / "data", threads=2)
        screen.write(b"\x03")
        assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 3
    assert (folder / "signals").read_text() == "caught\n"


def test_an_attached_run_ends_in_each_of_its_ways(backend, folder):
    with started("sleep", 100, **backend.user) as target:
        timed = backend.record(folder, "-p", target.pid, "--for", "300ms").report()
        trailed = backend.record(folder, "-p", target.pid, "--", "sleep", "0.3").report()
        with started(*backend.command("record", "-o", folder / "exit", "-p", target.pid), **backend.user) as recorder:
            wait_until_recording(folder / "exit")
            assert target.poll() is None
            target.kill()
            assert recorder.wait(60) == 0
    for report in (timed, trailed):
        assert [thread["pid"] for thread in report["threads"]] == [target.pid]
        assert report["wall_ns"] >= 280e6 - stolen_us() * 1000


@pytest.mark.backends("bpf")
def test_getting_ready_for_an_interpreter_is_no_part_of_for(backend, folder):
    with started("/usr/bin/python3", "-c", "import time; print(flush=True); time.sleep(100)") as target:
        target.stdout.readline()
        report = backend.record(folder, "-p", target.pid, "--for", "300ms").report()
    assert report["wall_ns"] >= 280e6 - stolen_us() * 1000


def test_for_ends_the_recording_but_not_the_command(folder):
    recording = record(folder, "--for", "100ms", "--", "sh", "-c", "sleep 1.5; echo lived; exit 4", status=4)

    assert recording.stdout == "lived\n"
    assert recording.report()["wall_ns"] < 1.4e9


@pytest.mark.parametrize("content, mode, status, cause", [
    (None, 0, 127, "No such file"),
    ("#!/bin/sh\n", 0o644, 126, "Permission denied"),
    ("#!/no/such/interpreter\n", 0o755, 127, "interpreter"),
])
def test_a_command_that_cannot_run_leaves_the_last_recording(folder, content, mode, status, cause):
    (folder / "dwell.data").write_text("precious")
    if content:
        (folder / "program").write_text(content)
        (folder / "program").chmod(mode)

    assert cause in one_line(dwell("record", "--", "./program", status=status, cwd=folder))
    assert (folder / "dwell.data").read_text() == "precious"


def test_failures_name_their_cause(folder):
    with subprocess.Popen(["true"]) as gone:
        pass
    assert "not found" in one_line(dwell("record", "no-such-command", status=127, cwd=folder))
    assert str(gone.pid) in one_line(dwell("record", "-p", gone.pid, status=1, cwd=folder))
    unwritable = dwell("record", "-o", folder / "missing" / "data", "--", "touch", "ran", status=1, cwd=folder)
    assert "missing/data: No such file" in one_line(unwritable)
    assert not list(folder.iterdir())


@needs_root
def test_missing_rights_are_explained(folder):
    assert "sudo" in one_line(dwell("record", "--backend", "bpf", "true", status=1, cwd=folder, **as_nobody()))
    with started("sleep", 100) as target:
        assert "root" in one_line(dwell("record", "-p", target.pid, status=1, cwd=folder, **as_nobody()))


@pytest.mark.parametrize("arguments", [
    (), ("-F", "0", "true"), ("--for", "soon", "true"), ("--backend", "gdb", "true"), ("-p", "x"),
    ("--call-graph", "fp,later", "true"), ("--user-depth", "-1", "true"), ("--keep", "2", "true"),
])
def test_usage_errors_exit_with_2(folder, arguments):
    assert dwell("record", *arguments, status=2, cwd=folder).stderr.startswith("dwell record: ")


def test_an_earlier_recording_is_kept_and_a_symlink_is_not_followed(folder):
    first = record(folder, "true").path.read_bytes()
    record(folder, "true")
    assert (folder / "dwell.data.old").read_bytes() == first

    (folder / "victim").write_text("untouched")
    (folder / "planted").symlink_to("victim")
    assert record(folder, "true", name="planted").report()["threads"]
    assert (folder / "victim").read_text() == "untouched"


def test_a_recording_that_never_began_leaves_the_files_as_they_were(folder):
    (folder / "dwell.data.old").write_text("older")
    (folder / "script").write_text("#!/no/interpreter")
    (folder / "script").chmod(0o755)
    assert dwell("record", "./script", cwd=folder, status=None).returncode in (126, 127)
    assert not (folder / "dwell.data").exists() and (folder / "dwell.data.old").read_text() == "older"


@needs_root
def test_under_sudo_the_file_and_the_command_can_be_the_callers(folder):
    nobody = as_nobody()
    environment = {**os.environ, "SUDO_UID": str(nobody["user"]), "SUDO_GID": str(nobody["group"])}
    recording = record(folder, "--user", "nobody", "--", "id", "-un", env=environment)

    assert recording.stdout == "nobody\n"
    assert (recording.path.stat().st_uid, recording.path.stat().st_gid) == (nobody["user"], nobody["group"])


def test_the_automatic_choice_says_what_it_cannot_see(folder):
    confined = BACKENDS["poll"]
    recording = record(folder, "sleep", "0.1", prefix=confined.prefix, **confined.user)

    assert recording.report()["backend"] == "poll"
    assert "--allow-stops" in recording.stderr and "sudo" in recording.stderr


def started_on_terminal(folder, *command):
    """dwell as the leader of a terminal's session. The command says when it is ready."""
    pid, terminal = pty.fork()
    if not pid:
        os.execv(DWELL, [DWELL, "record", "-q", "-o", str(folder / "data"), "--", *command])
    screen = os.fdopen(terminal, "r+b", buffering=0)
    assert b"ready" in screen.readline()
    return pid, screen


def test_ctrl_c_reaches_a_command_in_its_own_process_group(folder):
    pid, screen = started_on_terminal(folder, "timeout", "20", "sh", "-c", "echo ready; exec sleep 100")
    with screen:
        screen.write(b"\x03")
        assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 128 + signal.SIGINT


def test_a_hang_up_reaches_the_command(folder):
    pid, screen = started_on_terminal(folder, "sh", "-c", "echo ready; exec sleep 20")
    screen.close()
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 128 + signal.SIGHUP


def test_the_commands_output_stays_out_of_a_recording_on_standard_output(folder):
    done = dwell("record", "-q", "-o", "-", "--", "echo", "hello", encoding=None)
    (folder / "data").write_bytes(done.stdout)
    assert done.stderr == b"hello\n"
    assert Recording(folder / "data").report()["threads"][0]["name"] == "echo"
    assert "--rotate" in dwell("record", "-o", "-", "--rotate", "1", "--", "true", status=2).stderr


def test_a_recording_into_a_pipe_reports_its_true_size():
    done = dwell("record", "-o", "-", "--", "sleep", "0.1", encoding=None)
    size, unit = re.search(rb"wrote to standard output \(([\d.]+) (k?B)\)", done.stderr).groups()
    assert float(size) * (1000 if unit == b"kB" else 1) == pytest.approx(len(done.stdout), rel=0.01)


def test_a_recording_that_is_named_like_a_page_says_how_to_get_one(folder):
    advice = dwell("record", "-q", "-o", "x.html", "--", "sleep", "0.1", cwd=folder).stderr
    dwell(*re.search(r"x.html is a recording.* run: dwell (.*)", advice)[1].split(), cwd=folder)
    assert (folder / "profile.html").read_text().lower().startswith("<!doctype html")


def test_the_header_has_the_command_as_it_could_be_typed(folder):
    command = ["true", "plain", "", "two words", "print('a')", "it's $5", "a;b"]
    header = record(folder, "--", *command).read("report").split("\n")[0]
    assert shlex.split(header) == command and header.startswith("true plain ")


def test_pids_may_come_as_pidof_gives_them(folder):
    with started("sleep", 60) as first, started("sleep", 60) as second:
        report = record(folder, "-p", first.pid, second.pid, "--for", "0.2").report()
    assert {thread["pid"] for thread in report["threads"]} == {first.pid, second.pid}
