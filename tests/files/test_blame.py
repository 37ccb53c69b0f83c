"""What ended a wait is shown wherever blame is."""
import pytest

from stories import MS, SERVER, sketch


@pytest.mark.parametrize("options", [(), ("--top-down",), ("--bottom-up",), ("--kernel",), ("--json",),
                                     ("--json", "--top-down")])
@pytest.mark.parametrize("view", ["blame", "critical-path"])
def test_every_layout_says_what_ended_a_wait(folder, view, options):
    assert "[disk]" in sketch(folder, SERVER).read("report", "--view", view, *options)


def test_the_row_is_still_named_for_the_function_that_waited(folder):
    lines = sketch(folder, SERVER).read("report", "--view", "blame").splitlines()
    row = next(number for number, line in enumerate(lines) if "disk: " in line)
    assert "fdatasync" in lines[row] and lines[row + 1].endswith("save > fdatasync > [disk]")


def test_the_default_report_says_what_ended_the_holders_wait(folder):
    story = ("1 thread a\n2 thread b pid=1\n1 wait 0 50 main;libc.so.6:pthread_mutex_lock call=futex by=2\n"
             "2 wait 0 50 save;libc.so.6:fsync;k:io_schedule by=disk")
    assert "save > fsync > [disk]" in sketch(folder, story).read("report").partition("Who kept whom")[2]


def test_waiting_for_work_does_not_lead_the_blame_view(folder):
    recording = sketch(folder, """1 thread front\n2 thread worker pid=1\n3 thread reader pid=1
        1 wait 0 90 main;libc.so.6:accept socket=a role=listening\n1 run 90 100 main;rebuild count=10
        2 wait 0 90 work;libc.so.6:pthread_cond_wait by=1
        3 wait 70 100 look_up;libc.so.6:pthread_mutex_lock by=1""")
    report = recording.report("--view", "blame")
    # The reader is held up even while the lock's holder waits for work.
    assert (report["weight"], report["idle_weight"]) == (210 * MS, 180 * MS)
    assert [finding["weight"] for finding in report["verdict"]["findings"]] == [20 * MS, 10 * MS]


def test_the_verdict_names_an_unrecorded_process_at_the_head_of_a_queue(folder):
    recording = sketch(folder, """1 thread a\n2 thread b pid=1
        1 wait 0 50 main;deliver;libc.so.6:flock by=2\n2 wait 0 50 expunge;libc.so.6:flock by=backup""")
    assert "in flock under expunge [woken by backup]. See" in recording.report()["verdict"]["text"]


# The main thread computes and exits. That kills the reader, which is the last to go and so wakes the shell.
KILLED_AT_EXIT = """1 thread sh\n2 thread app parent=1\n3 thread reader pid=2 parent=2
    1 wait 0 100 main;libc.so.6:wait4;k:do_wait by=3 waker=look_up;k:do_exit
    2 run 0 99 main;compute count=99
    3 wait 0 99 look_up;libc.so.6:pthread_mutex_lock by=2 waker=main;k:do_group_exit;k:zap_other_threads
    3 run 99 100 look_up;k:do_exit count=1"""


@pytest.mark.parametrize("view", ["blame", "critical-path"])
def test_a_thread_did_not_wait_for_the_exit_that_killed_it_but_the_parent_did(folder, view):
    recording = sketch(folder, KILLED_AT_EXIT)
    own = recording.folded("--view", view, "--tid", 3)
    assert own["reader", "look_up", "pthread_mutex_lock", "[killed]"] == 99000
    assert {stack[0] for stack in own} == {"reader"}
    assert recording.folded("--view", view, "--tid", 1)["app", "main", "compute"] == 99000


def test_the_verdict_blames_nobody_for_a_wait_that_an_exit_cut_short(folder):
    text = sketch(folder, KILLED_AT_EXIT).report("--pid", 2)["verdict"]["text"]
    assert "waiting for a lock in look_up" in text and "behind" not in text


def test_a_main_thread_did_wait_for_the_thread_that_ended_the_program(folder):
    recording = sketch(folder, """1 thread app\n2 thread worker pid=1 parent=1\n2 run 0 99 work count=99
        1 wait 0 99 main;libc.so.6:pthread_join by=2 waker=work;k:do_group_exit;k:zap_other_threads""")
    assert recording.folded("--view", "critical-path") == {("worker", "work"): 99000}
