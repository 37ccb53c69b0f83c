"""dwell top, driven through a shell in tmux as a user would drive it, and through a pipe."""
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import DWELL, Recording, assert_time_adds_up, dwell, started, wait_until, weight_in, workload

HELP = "q quit"


class Terminal:
    """A shell in a tmux server of its own. dash leaves the terminal's modes as a job left them."""

    def __init__(self, folder):
        self.folder = folder
        self.tmux("-u", "-f", "/dev/null", "new-session", "-d", "-x", 80, "-y", 24, "-c", folder,
                  "env LC_ALL=C.UTF-8 PS1=ready: dash -i")
        self.wait_for("ready:")
        self.first_state = self.state()

    def tmux(self, *arguments):
        return subprocess.run(["tmux", "-S", self.folder / "tmux", *map(str, arguments)], check=True,
                              stdout=subprocess.PIPE, encoding="utf-8").stdout

    def ask(self, variables):
        return self.tmux("display-message", "-p", variables).strip()

    def state(self):
        modes = subprocess.check_output(["stty", "-g", "-F", self.ask("#{pane_tty}")])
        return modes, self.ask("#{alternate_on} #{cursor_flag} #{keypad_cursor_flag} #{pane_title}")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def run(self, *words):
        self.press(" ".join(map(str, words)), "Enter")

    def resize(self, columns, lines):
        self.tmux("resize-window", "-x", columns, "-y", lines)

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def wait_for(self, pattern):
        deadline = time.monotonic() + 30
        while not re.search(pattern, screen := self.screen(), re.M):
            assert time.monotonic() < deadline, f"never saw {pattern} in\n{screen}"
            time.sleep(0.03)
        return screen

    def top_pid(self):
        shell = self.ask("#{pane_pid}")
        return int(Path(f"/proc/{shell}/task/{shell}/children").read_text())

    def assert_restored(self, status=None):
        wait_until(lambda: self.state() == self.first_state, "the terminal as it was", 30)
        if status is not None:
            self.run("echo status=$?")
            assert f"status={status}\n" in self.wait_for(r"status=\d")


@pytest.fixture
def terminal(folder):
    if not shutil.which("tmux"):
        pytest.skip("tmux is not installed")
    opened = Terminal(folder)
    yield opened
    opened.tmux("kill-server")


@pytest.fixture
def server():
    """Its requests wait for an upstream server most of the time."""
    plan = [word for step in range(80) for word in ("upstream", step * 0.8)]
    with started(workload("rare_stalls.c"), 70, *plan, stdin=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdin.close()
        yield process


def call_sites(screen):
    return re.findall(r"^.{33}\w[\w ]*: (\S+)", screen.partition("Call sites")[2], re.M)


@pytest.mark.backends("bpf")
def test_it_shows_requests_threads_and_call_sites_at_any_size(backend, terminal, server):
    terminal.run(DWELL, "top", "--requests", "-p", server.pid)
    terminal.wait_for(r"last [2-9]\.\d s")
    terminal.press("p")
    small = terminal.wait_for("p resume")

    assert re.search(r"Requests +count +p50 +p90 +p99 +max\n  127\.0\.0\.1:\d+ +\d+ ", small)
    assert re.search(r"running runnable +blocked.*\n  rare_stalls \d+ ", small)
    assert re.search(r"pipe or socket: audit_remote \(read\)\n +for a reply from 127\.0\.0\.1:\d+\n", small)
    for size in (1, 1), (20, 3), (35, 60), (200, 50):
        terminal.resize(*size)
        time.sleep(0.1)
    large = terminal.wait_for(r"for a reply from \S+ +serve > handle_request > audit_remote > read\n(.*\n)*.*" + HELP)
    assert HELP in large.splitlines()[49]
    assert re.search(r"^ idle .* channel_out ", large, re.M)
    terminal.resize(80, 24)
    wait_until(lambda: terminal.screen() == small, "the first screen again", 30)


def test_keys_pause_sort_filter_open_and_save(terminal, server, folder):
    terminal.resize(120, 50)
    terminal.run(DWELL, "top", "-p", server.pid, "-o", "saved")
    terminal.wait_for(r"last [2-9]\.\d s")
    terminal.press("p")
    paused = terminal.wait_for("p resume")
    time.sleep(1.3)
    assert terminal.screen() == paused

    terminal.press("s", "s", "s")
    idle = [line for line in terminal.wait_for(r"Call sites\*").splitlines() if line.startswith(" idle")]
    names = call_sites("Call sites\n" + "\n".join(idle))
    assert len(names) > 1 and names == sorted(names)

    terminal.press("s", "/", "(", "Enter")
    terminal.wait_for("Not a regular expression")
    terminal.press("/", "audit_x", "BSpace", "r", "Enter")
    filtered = terminal.wait_for("Only stacks that match audit_r\n(.*\n)*.*" + HELP)
    assert call_sites(filtered)[0] == "audit_remote" and "channel_out" not in filtered
    terminal.press("Enter")
    terminal.wait_for(r"^ +audit_remote .*\n +handle_request .*\n +serve ")
    terminal.press("Left", "t", "nobody*", "Enter")
    terminal.wait_for("Nothing matches")
    terminal.press("Down", "Enter", "t", "Enter", "/", "Enter", "Home")
    wait_until(lambda: terminal.screen() == paused, "the paused screen again", 30)

    terminal.press("w")
    saved = Recording(folder / re.search(r"Wrote (\S+)", terminal.wait_for(r"Wrote saved\.\d+-\d+\.\d{3}"))[1])
    assert f"last {saved.report()['wall_ns'] / 1e9:.1f} s" in paused
    assert weight_in(saved.folded(), "handle_request", "audit_remote") > 0
    assert_time_adds_up(saved.report(), carried_ns=1e9)
    terminal.press("p")
    wait_until(lambda: terminal.screen().split()[2] != paused.split()[2], "a later time in the title", 30)
    terminal.press("q")
    terminal.assert_restored(0)
    assert server.poll() is None


def test_ctrl_z_gives_the_terminal_back_until_fg(terminal, server):
    terminal.run(DWELL, "top", "-p", server.pid)
    terminal.wait_for("Call sites")
    assert terminal.state() != terminal.first_state

    terminal.press("C-z")
    terminal.wait_for("Stopped")
    terminal.assert_restored()
    terminal.resize(100, 30)
    terminal.run("fg")
    terminal.wait_for(r"\A(.*\n){29}.*" + HELP)
    terminal.press("C-z")
    terminal.wait_for("Stopped(.*\n)+.*Stopped")
    terminal.run("bg")
    time.sleep(1.2)
    assert terminal.state() == terminal.first_state
    terminal.run("fg")
    terminal.wait_for(HELP)
    terminal.press("p")
    terminal.wait_for("p resume")
    terminal.press("C-c")
    terminal.assert_restored(0)


def test_sigterm_restores_the_terminal(terminal, server):
    terminal.run(DWELL, "top", "-p", server.pid)
    terminal.wait_for("Call sites")
    os.kill(terminal.top_pid(), signal.SIGTERM)
    terminal.assert_restored(0)


def test_it_ends_when_its_terminal_closes(terminal, server):
    terminal.run(DWELL, "top", "-p", server.pid)
    terminal.wait_for("Call sites")
    stat = Path(f"/proc/{terminal.top_pid()}/stat")
    terminal.tmux("new-window", "dash", ";", "kill-window", "-t", 0)
    wait_until(lambda: subprocess.run(["grep", "-qs", ") [^Z]", stat]).returncode, "its end", 30)


def test_a_command_stays_off_the_screen_and_its_last_table_stays_on_it(terminal):
    terminal.resize(80, 50)
    terminal.run(DWELL, "top", "-- sh -c 'echo $((6000+7)); sleep 1.2; exit 3'")
    terminal.wait_for("Call sites")
    terminal.assert_restored(3)
    assert "Call sites" in terminal.screen() and "6007" not in terminal.screen()


def test_quitting_ends_the_command(terminal):
    terminal.run(DWELL, "top", "-- sleep 100")
    terminal.wait_for("Call sites")
    terminal.press("q")
    terminal.assert_restored(0)


@pytest.mark.parametrize("locale", ["C.UTF-8", "C"])
def test_hostile_names_stay_text_and_wide_ones_keep_the_columns(terminal, folder, locale):
    names = [b"\x1b]2;owned\x07\n%n", "日本語\u202e".encode() + b"\xff"]
    programs = [shutil.copy(shutil.which("sleep"), folder / os.fsdecode(name)) for name in names]
    with started(programs[0], 60) as first, started(programs[1], 60) as second:
        terminal.resize(120, 30)
        terminal.run(f"LC_ALL={locale}", DWELL, "top", "-p", f"{first.pid},{second.pid}")
        screen = terminal.wait_for("Call sites(.*\n)*.*" + HELP)
        piped = dwell("top", "--for", "300ms", "-p", f"{first.pid},{second.pid}").stdout
    threads = [line for line in screen.splitlines() if re.match(rf"  \S.* ({first.pid}|{second.pid}) ", line)]

    assert r"\x1b]2;owned\x07\x0a%n" in screen and "owned" not in terminal.ask("#{pane_title}")
    assert ("???" if locale == "C" else "日本語") + r"\xe2\x80\xae\xff" in screen
    assert len(threads) == 2 and len({len(line.replace("日本語", "......")) for line in threads}) == 1
    assert r"\x1b]2;owned" in piped and not re.search("[\x1b\x07\u202e]", piped)


def test_off_a_terminal_it_prints_a_table_each_second(backend, folder):
    done = backend.dwell("top", "--last", 1, "--", "sh", "-c", "echo $((6000+7)); sleep 2.5; exit 3", status=3)
    tables = done.stdout.split("dwell top ")[1:]

    assert 2 <= len(tables) <= 4 and "\x1b" not in done.stdout
    assert all("Threads" in table and "sleep: " in table for table in tables[:2])
    assert "6007" in done.stderr and "6007" not in done.stdout


def test_it_ends_when_its_reader_does(server):
    with started(DWELL, "top", "-p", server.pid) as top:
        assert top.stdout.readline().startswith("dwell top")
        top.stdout.close()
        top.wait(30)
    assert server.poll() is None


def test_a_terminal_that_cannot_be_drawn_on_gets_tables(terminal):
    terminal.resize(120, 50)
    terminal.run("TERM=no-such-terminal", DWELL, "top", "-- sleep 0.3")
    assert "check TERM" in terminal.wait_for("Call sites")
    terminal.assert_restored(0)
