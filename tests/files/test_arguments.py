"""What people type first, from habit or by mistake."""
import pytest

from harness import dwell
from perf_file import USER, Event, file_form
from stories import sketch

STORY = "7 thread one\n7 run 0 10 main;work\n8 thread two\n8 run 0 10 main;rest\n"
CLOCK = Event()
PERF_DATA = file_form([CLOCK], [CLOCK.sample(1, 7, (USER, 0x99))])


@pytest.mark.parametrize("command", ["record", "report", "view", "stacks", "trace", "script", "export",
                                     "diff", "import", "check", "config"])
def test_h_is_help(command):
    assert dwell(command, "-h").stdout.startswith(f"Usage: dwell {command}")


@pytest.mark.parametrize("command", [["report"], ["script"], ["export", "--format", "folded"]])
def test_a_file_needs_no_i_and_p_picks_a_process(folder, command):
    text = dwell(*command, sketch(folder, STORY, "run").path, "-p", 7).stdout
    assert "work" in text and "rest" not in text


def test_view_names_the_page_after_its_argument(folder):
    sketch(folder, STORY, "run")
    assert dwell("view", "run", cwd=folder, env={}).stdout == f"{folder}/run.html\n"
    assert "dwell export" in dwell("view", "run", "-o", "-", cwd=folder, status=2).stderr


def test_report_ignores_stdio(folder):
    recording = sketch(folder, STORY)
    assert recording.read("report", "--stdio") == recording.read("report")


def test_a_filter_that_matches_no_thread_says_where_to_look(folder):
    assert "--all" in dwell("report", sketch(folder, STORY).path, "--comm", "three").stderr


def test_diff_spares_the_last_two_recordings(folder):
    sketch(folder, STORY)
    sketch(folder, STORY, "dwell.data.old")
    assert "is the recording" in dwell("diff", "-o", "dwell.data.old", cwd=folder, status=1).stderr
    assert "Nothing notable" in dwell("diff", cwd=folder).stdout


def test_import_spares_its_input(folder):
    (folder / "perf.data").write_bytes(PERF_DATA)
    assert "is the recording" in dwell("import", "-o", "./perf.data", cwd=folder, status=1).stderr
    assert (folder / "perf.data").read_bytes() == PERF_DATA


def test_import_refuses_a_second_input(folder):
    assert "name one" in dwell("import", "-i", "a", "-i", "b", cwd=folder, status=2).stderr


def test_import_writes_to_a_pipe(folder):
    (folder / "run").write_bytes(PERF_DATA)
    imported = dwell("import", "run", "-o", "-", cwd=folder, encoding=None).stdout
    assert dwell("script", "-", input=imported, encoding=None).stdout.count(b"cpu-clock") == 1


def test_the_verdict_says_when_waits_have_no_stack(folder):
    recording = sketch(folder, "7 thread one\n7 wait 0 10 [unsampled\\x20wait]\n")
    assert "100% of the time was spent in waits that have no stack" in recording.read("report")


def test_a_bad_time_lists_the_units():
    assert "s, m or h" in dwell("record", "--for", "10min", "true", status=2).stderr


@pytest.mark.parametrize("output", ["logs", "logs/", "missing/", "."])
def test_rotation_refuses_a_folder(folder, output):
    (folder / "logs").mkdir()
    assert "DIR/dwell.data" in dwell("record", "--rotate", 1, "-o", output, "true", cwd=folder, status=2).stderr
    assert list(folder.rglob("*")) == [folder / "logs"]


def test_a_time_of_zero_is_refused_as_such():
    assert "above zero" in dwell("record", "--for", "0s", "true", status=2).stderr


@pytest.mark.parametrize("typed, meant", [
    (["reprot"], "'dwell report'"), (["REPORT"], "'dwell report'"), (["stack"], "'dwell stacks'"),
    (["--verison"], "'dwell version'"), (["./server"], "'dwell record -- ./server'"),
    (["report", "run", "--foucs=x"], "mean --focus?"), (["report", "-json"], "mean --json?"),
    (["diff", "a", "b", "--fail_above", "5"], "mean --fail-above?"), (["stacks", "--JSON"], "mean --json?"),
    (["record", "-F", "99", "--callgraph", "fp", "true"], "mean --call-graph?"),
    (["record", "--frequency=9", "true"], "mean --freq?")])
def test_a_mistyped_command_or_option_gets_a_suggestion(typed, meant):
    assert meant in dwell(*typed, status=2).stderr


@pytest.mark.parametrize("typed", [["xyzzy"], ["report", "--xyzzy"], ["record", "--for", "0s", "true", "--foor"],
                                   ["report", "--comm", "--foucs", "--view", "none"]])
def test_nothing_is_suggested_for_what_is_unlike_any_option_or_is_no_option(typed):
    assert "did you mean" not in dwell(*typed, status=2).stderr


@pytest.mark.parametrize("command", [
    ["export", "--format", "folded", "--state", "running", "--view", "wall", "--time", "1ms,5ms"],
    ["report", "--event", "cpu-clock"], ["report", "--event", "wall-time"], ["diff", "--format", "json", "./1"]])
def test_values_may_be_in_capitals(folder, command):
    sketch(folder, STORY, "1")
    capitals = [word if word.startswith("--") else word.upper() for word in command[1:]]
    assert dwell(command[0], *capitals, "1", cwd=folder).stdout == dwell(*command, "1", cwd=folder).stdout
