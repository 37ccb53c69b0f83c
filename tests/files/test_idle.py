"""What counts as waiting for work, on recordings written from short stories (see support/sketch.h)."""
import re

import pytest

from harness import dwell
from stories import MS, sketch

CONDITION = "libc.so.6:pthread_cond_wait"
SLEEP = "libc.so.6:nanosleep call=nanosleep"
READ = "libc.so.6:read;k:tcp_recvmsg"
BUSY = "1 thread app\n1 run 0 100 main;unrelated count=100\n"


def threads(*tids, name="app"):
    return "".join(f"{tid} thread {name} pid=1 parent=1\n" for tid in tids)


def rounds(*steps, period=20):
    """Repeats sentences, whose times count from the start of each round, for 100 ms."""
    return "".join(f"{tid} {verb} {start + float(first):g} {start + float(last):g} {rest}\n"
                   for start in range(0, 100, period)
                   for tid, verb, first, last, rest in (step.split(" ", 4) for step in steps))


def idle_by_site(folder, story, *options):
    return {wait["call_site"] or wait["function"]: wait["idle"]
            for wait in sketch(folder, story).report(*options)["waits"] if wait["kind"] != "CPU queue"}


TAKING_TURNS = BUSY + threads(2, 3) + rounds(
    "2 run 0 10 loop;use", f"2 wait 10 20 loop;enter;{CONDITION} by=3",
    f"3 wait 0 10 loop;enter;{CONDITION} by=2", "3 run 10 20 loop;use")
FED = BUSY + threads(2) + rounds(f"2 wait 0 19 loop;enter;{CONDITION} by=1", "2 run 19 20 loop;use")


def test_a_waker_that_also_waits_there_is_a_rival(folder):
    assert idle_by_site(folder, TAKING_TURNS) == {"enter": False}


@pytest.mark.parametrize("sleeper, waiter", [(2, 3), (3, 2)])
def test_a_rival_may_sleep_in_an_event_loop_whichever_thread_comes_first(folder, sleeper, waiter):
    poll = "libc.so.6:epoll_wait"
    story = BUSY + threads(2, 3) + rounds(
        f"{sleeper} wait 0 9 loop;nap;{poll} by=timer", f"{sleeper} run 9 10 loop;use",
        f"{waiter} wait 0 10 loop;enter;{poll} by={sleeper}", f"{sleeper} wait 10 20 loop;enter;{poll} by={waiter}",
        f"{waiter} wait 10 19 loop;nap;{poll} by=timer", f"{waiter} run 19 20 loop;use")
    assert "contending for a lock or shared resource in enter" in sketch(folder, story).report()["verdict"]["text"]


def test_a_rival_may_wait_for_its_client_in_the_middle_of_a_transaction(folder):
    hear, enter = f"loop;hear;{READ} socket=a role=request", "loop;execute;enter;libc.so.6:epoll_wait"
    story = BUSY + threads(2, 3) + rounds(
        f"2 wait 0 9 {hear}", "2 run 9 10 loop;execute", f"2 wait 10 20 {enter} by=3",
        f"3 wait 0 10 {enter} by=2", f"3 wait 10 19 {hear}", "3 run 19 20 loop;execute")
    assert idle_by_site(folder, story) == {"enter": False, "hear": True}
    assert "contending for a lock or shared resource in enter" in sketch(folder, story).report()["verdict"]["text"]


def test_a_waker_that_never_waits_there_hands_over_work(folder):
    assert idle_by_site(folder, FED) == {"enter": True}


def test_idle_workers_that_wake_one_another_are_no_rivals(folder):
    story = BUSY + threads(2, 3) + rounds(
        f"2 wait 0 18 loop;enter;{CONDITION} by=1 waker=main;give", "2 run 18 20 loop;use",
        f"3 wait 0 19 loop;enter;{CONDITION} by=2 waker=loop;enter", "3 run 19 20 loop;use")
    assert idle_by_site(folder, story) == {"enter": True}


def test_a_holder_that_never_waits_is_a_rival_if_it_runs_the_same_loop(folder):
    story = BUSY + threads(2, 3) + "2 run 0 100 loop@2;use\n" + rounds(
        f"3 wait 0 20 loop@1;enter;{CONDITION} by=2 waker=loop@3;leave")
    assert idle_by_site(folder, story) == {"enter": False}


def test_stages_that_run_the_same_code_are_no_rivals(folder):
    story = BUSY + threads(2, 3, 4) + rounds(
        f"2 wait 0 2 stage;enter;{CONDITION} by=1", "2 run 2 20 stage;use",
        f"3 wait 0 19 stage;enter;{CONDITION} by=2", "3 run 19 20 stage;use",
        f"4 wait 0 19.5 stage;enter;{CONDITION} by=3", "4 run 19.5 20 stage;use")
    assert idle_by_site(folder, story) == {"enter": True}


@pytest.mark.parametrize("role, idle", [("listening", True), ("request", True), ("owing", False), ("reply", False)])
def test_a_sockets_role_decides(folder, role, idle):
    story = BUSY + threads(2) + rounds(f"2 wait 0 20 loop;libc.so.6:epoll_wait socket=127.0.0.1:80 role={role}")
    assert idle_by_site(folder, story) == {"loop": idle}


@pytest.mark.parametrize("call", [
    "libc.so.6:pthread_mutex_lock", "libc.so.6:fsync", "libc.so.6:flock", "libc.so.6:write;k:pipe_write",
    f"libjvm.so:ObjectMonitor\\x3a\\x3aenter;{CONDITION}"])
def test_locks_the_disk_and_a_full_pipe_are_never_idle(folder, call):
    assert idle_by_site(folder, BUSY + threads(2) + rounds(f"2 wait 0 20 loop;{call} by=1")) == {"loop": False}


def test_a_runtimes_parked_threads_are_idle_though_they_wake_one_another(folder):
    story = TAKING_TURNS.replace(f"enter;{CONDITION}", "runtime.stopm;runtime.futex")
    assert idle_by_site(folder, story) == {"loop": True}


@pytest.mark.parametrize("inner", [f"{CONDITION} by=1", SLEEP, READ])
def test_a_wait_inside_the_work_is_part_of_it(folder, inner):
    story = BUSY + threads(2) + rounds(
        f"2 wait 0 8 loop;enter;{CONDITION} by=1", "2 run 8 10 loop;handle;parse count=2",
        f"2 wait 10 20 loop;handle;ask;{inner}")
    assert idle_by_site(folder, story) == {"enter": True, "ask": False}


def test_keep_alive_reads_are_idle_without_a_role_and_the_rare_upstream_is_not(folder):
    story = BUSY + threads(2) + "2 wait 0 1 loop;libc.so.6:accept call=accept count=3\n" + rounds(
        f"2 wait 1 18 loop;serve;hear;{READ}", "2 run 18 19 loop;serve;handle;parse count=2")
    story += f"2 wait 59 60 loop;serve;handle;ask;{READ}"
    assert idle_by_site(folder, story) == {"loop": True, "hear": True, "ask": False}


def test_a_sleep_in_an_outer_loop_is_idle_unless_it_is_all_that_happens(folder):
    ticks = threads(2) + rounds(f"2 wait 0 20 chores;{SLEEP}")
    assert idle_by_site(folder, BUSY + ticks) == {"chores": True}
    assert idle_by_site(folder, "1 thread app\n1 wait 0 100 main;pthread_join by=1\n" + ticks) == {
        "main": True, "chores": False}


def test_a_main_threads_timeout_is_not_idle_beside_a_heartbeat(folder):
    story = ("1 thread app\n1 wait 0 100 main;libc.so.6:sem_wait by=timer\n" +
             threads(2) + rounds(f"2 wait 0 20 chores;{SLEEP}"))
    assert idle_by_site(folder, story) == {"main": False, "chores": True}


def test_a_pool_whose_waits_time_out_is_idle(folder):
    story = BUSY + threads(2, 3) + rounds(*(f"{tid} wait 0 20 loop;enter;{CONDITION} by=timer" for tid in (2, 3)))
    assert idle_by_site(folder, story) == {"enter": True}


def test_a_sleep_below_the_outer_loop_is_shown_where_nothing_decides(folder):
    assert idle_by_site(folder, BUSY + threads(2) + rounds(f"2 wait 0 20 loop;fetch;{SLEEP}")) == {"fetch": False}


def test_those_who_wait_at_a_barrier_are_held_up_by_one_who_never_does(folder):
    story = BUSY + threads(2, 3) + "2 run 0 100 loop;step\n" + rounds(
        f"3 wait 0 20 loop;meet;{CONDITION} by=2 waker=loop;meet;libc.so.6:pthread_cond_broadcast")
    assert idle_by_site(folder, story) == {"meet": False}


def test_a_sleep_that_others_wait_behind_is_not_idle(folder):
    story = BUSY + threads(2, 3) + rounds(
        f"2 wait 0 19 chores;{SLEEP} by=timer", "2 run 19 20 chores",
        "3 wait 0 20 loop;libc.so.6:pthread_mutex_lock by=2")
    assert idle_by_site(folder, story) == {"chores": False, "loop": False}


@pytest.mark.parametrize("call, is_idle", [("pthread_mutex_lock", False), ("pthread_barrier_wait", True)])
def test_a_single_sleep_holds_others_up_only_under_a_mutex(folder, call, is_idle):
    story = BUSY + threads(2, 3) + rounds(
        f"2 wait 0 97 chores;{SLEEP} by=timer", "2 run 97 100 chores", f"3 wait 0 98 loop;libc.so.6:{call} by=2",
        "3 run 98 99 loop", "3 wait 99 100 loop;libc.so.6:fsync", period=100)
    assert idle_by_site(folder, story, "--not-idle", "loop") == {"chores": is_idle, "loop": False}


def test_a_scripts_sleep_counts_in_the_foreground_only(folder):
    sleeps = sketch(folder, f"""
        1 thread sh
        2 thread sleep parent=1
        3 thread sleep parent=1
        4 thread gzip parent=1
        2 wait 0 90 main;{SLEEP}
        3 wait 0 50 main;{SLEEP}
        4 run 0 100 main count=100
        1 wait 0 50 main;wait4 by=3
        1 wait 50 100 main;wait4 by=4""").report()["waits"]
    assert {wait["idle"]: wait["weight"] for wait in sleeps if wait["kind"] == "sleep"} == {
        True: 90 * MS, False: 50 * MS}


def test_without_wakers_a_pool_is_idle_only_if_at_times_all_of_it_waits(folder):
    assert idle_by_site(folder, re.sub(r" by=\d", "", TAKING_TURNS)) == {"enter": False}
    assert idle_by_site(folder, re.sub(r" by=\d", "", FED)) == {"enter": True}


@pytest.mark.parametrize("options", [("--tid", 2), ("--time", "0.01,0.02"), ("--state", "blocked")])
def test_filters_do_not_change_what_is_idle(folder, options):
    assert idle_by_site(folder, TAKING_TURNS, *options) == {"enter": False}
    assert idle_by_site(folder, FED, *options) == {"enter": True}


def test_the_users_word_prevails(folder, monkeypatch):
    assert idle_by_site(folder, TAKING_TURNS, "--idle", "^ent", "--idle", "other") == {"enter": True}
    assert idle_by_site(folder, FED, "--not-idle", "loop", "--idle", "enter") == {"enter": False}
    monkeypatch.setenv("XDG_CONFIG_HOME", str(folder))
    dwell("config", "report.idle=none|enter")
    assert idle_by_site(folder, TAKING_TURNS) == {"enter": True}
    assert idle_by_site(folder, TAKING_TURNS, "--idle", "none") == {"enter": False}


def test_a_bad_expression_is_refused():
    assert "--idle needs an extended regular expression" in dwell("report", "--idle", "(", status=2).stderr
    assert "--not-idle needs" in dwell("report", "--not-idle", "", status=2).stderr
    assert "regular expression" in dwell("config", "report.not-idle=(", status=2).stderr


def test_among_thousands_of_sites_the_lightest_are_shown_as_waits(folder):
    heavier = "".join(f"3 wait {3 * i} {3 * i + 2} loop;other{i};{CONDITION} by=1\n" for i in range(2100))
    light = BUSY + threads(2, 3) + rounds(f"2 wait 0 0.1 loop;enter;{CONDITION} by=1", "2 run 0.1 1 loop;use")
    assert idle_by_site(folder, light, "--tid", 2) == {"enter": True}
    assert idle_by_site(folder, light + heavier, "--tid", 2) == {"enter": False}


@pytest.mark.parametrize("method", ["QueuedThreadPool$Runner.idleJobPoll",
                                    "ReservedThreadExecutor$ReservedThread.reservedWait"])
def test_jettys_threads_are_no_rivals_for_their_jobs(folder, method):
    site = f"org.eclipse.jetty.util.thread.{method}"
    assert idle_by_site(folder, TAKING_TURNS.replace("enter", site)) == {site: True}


@pytest.mark.parametrize("root, is_idle", [("libc.so.6:start_thread", True), ("?", False), ("serve", False)])
def test_only_the_own_threads_of_a_jvm_without_symbols_are_no_rivals(folder, root, is_idle):
    story = TAKING_TURNS.replace("loop;enter", f"{root};libjvm.so:")
    assert list(idle_by_site(folder, story).values()) == [is_idle]


@pytest.mark.parametrize("operation, is_idle", [("VM_Exit", True), ("VM_G1CollectFull", False)])
def test_the_pause_in_which_a_jvm_exits_holds_up_nothing(folder, operation, is_idle):
    story = BUSY + threads(2, 3) + (
        f"2 wait 50 100 libjvm.so:VMThread::run;libjvm.so:{operation}::doit;{CONDITION} by=timer\n"
        f"3 wait 49 100 tick;libjvm.so:SafepointSynchronize::block;{CONDITION} unfinished\n"
    ).replace("::", r"\x3a\x3a")
    assert [wait["idle"] for wait in sketch(folder, story).report()["waits"]
            if wait["kind"] == "GC or safepoint"] == [is_idle]


def test_a_wait_in_the_jdk_is_named_by_a_method_and_not_by_its_c_function(folder):
    story = ("1 thread java\n1 wait 0 9 sun.nio.ch.Poller.pollLoop;libnio.so:Java_sun_nio_ch_EPoll_wait;"
             "libc.so.6:epoll_wait")
    assert list(idle_by_site(folder, story)) == ["sun.nio.ch.Poller.pollLoop"]
