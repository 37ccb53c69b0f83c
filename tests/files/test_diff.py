"""dwell diff on recordings written from stories."""
import json

import pytest

from harness import dwell
from stories import HOSTILE_NAMES, MS, hostile_story, is_safe, sketch

SLEEP, JOIN = "call=nanosleep", "main;pthread_join call=futex"


def run(*steps, tid=1):
    """One thread that takes these (verb, milliseconds, the rest) in turn."""
    story, now = f"{tid} thread t{tid} pid=1\n", 0
    for verb, length, rest in steps:
        story += f"{tid} {verb} {now} {now + length} {rest}{f' count={length}' if verb == 'run' else ''}\n"
        now += length
    return story


def diff(folder, old, new, *options, **more):
    return dwell("diff", sketch(folder, old, "old").path, sketch(folder, new, "new").path, *options, **more)


def changes(folder, old, new, *options):
    found = json.loads(diff(folder, old, new, "--json", *options).stdout)["changes"]
    return [(each["stack"][0], each["delta"] // MS, *["knock-on"] * each["knock_on"]) for each in found]


def growth(folder, old, new, *options):
    return round(json.loads(diff(folder, old, new, "--json", *options).stdout)["growth_percent"])


def script(slept, kernel="k:do_nanosleep"):
    """A shell that waits for its child's one sleep."""
    return run(("wait", slept, "sh;wait4 call=wait4")) + run(("wait", slept, f"nap;{kernel} {SLEEP}"), tid=2)


def tickers(length, tids):
    return "".join(run(*[("wait", 20, f"tick {SLEEP}")] * (length // 20), tid=tid) for tid in tids)


def test_a_new_sleep_comes_before_the_waits_that_it_lengthens(folder):
    def program(sleep):
        pool = "".join(
            run(("wait", 500 + sleep, "idle;pthread_cond_wait call=futex"), tid=tid) for tid in range(3, 9))
        return run(("wait", 500 + sleep, JOIN)) + pool + run(
            ("run", 500, "start;work"), ("wait", sleep, f"start;load;usleep;k:do_nanosleep {SLEEP}"), tid=2)

    assert changes(folder, program(0), program(200)) == [
        ("usleep", 200), ("pthread_cond_wait", 1200, "knock-on"), ("pthread_join", 200, "knock-on")]
    first = diff(folder, program(0), program(200)).stdout.splitlines()[0]
    assert first.split() == "+200 ms blocked: sleep 0 -> 200 ms usleep < load < start".split()
    assert changes(folder, program(200), program(0))[0] == ("usleep", -200)


def test_a_busy_machine_is_not_a_change(folder):
    def program(running, queued):
        return run(("wait", running + queued, JOIN)) + run(("run", running, "work"),
                                                           ("queue", queued, "work"), tid=2)

    done = diff(folder, program(1000, 10), program(1200, 3000), "--fail-above", "0")
    assert done.stdout.startswith("Nothing notable") and "--state runnable" in done.stdout
    assert changes(folder, program(1000, 10), program(1200, 3000), "--state", "runnable") == [("work", 2990)]
    assert changes(folder, program(5000, 0), program(6000, 0), "--noise", "5")[0] == ("work", 1000)


def test_a_watchdog_that_sleeps_for_as_long_as_the_program_runs_is_not_a_change(folder):
    def program(queued):
        return run(("run", 500, "main"), ("queue", queued, "main")) + run(
            ("wait", 500 + queued, f"tick {SLEEP}"), tid=2)

    assert not changes(folder, program(10), program(2000))
    assert changes(folder, run(("wait", 100, f"nap {SLEEP}")), run(
        ("wait", 300, f"nap {SLEEP}"))) == [("nap", 200)]


def test_a_sleep_that_fills_both_runs_does_not_explain_itself(folder):
    assert ("nap", -400) in changes(folder, script(600), script(200))
    assert ("nap", -400) in changes(folder, script(600), script(200, "k:another_kernel"))


def test_idle_tickers_do_not_dilute_the_growth(folder):
    def program(length):
        return run(("run", length, "main")) + tickers(length, range(2, 10))

    assert changes(folder, program(200), program(400)) == [("main", 200), ("tick", 1600, "knock-on")]
    assert growth(folder, program(200), program(400)) == 100


def test_a_sleep_that_sets_the_length_of_the_run_counts_once(folder):
    assert changes(folder, script(200), script(600)) == [("nap", 400), ("wait4", 400, "knock-on")]
    assert changes(folder, script(600), script(200)) == [("nap", -400), ("wait4", -400, "knock-on")]
    assert (growth(folder, script(200), script(600)), growth(folder, script(600), script(200))) == (200, -67)
    old, new = (script(slept) + run(("wait", slept, f"nap;k:do_nanosleep {SLEEP}"), tid=3) for slept in (200, 600))
    assert growth(folder, old, new) == 200


def test_waiting_for_work_is_marked_as_in_the_report(folder):
    old, new = (run(("run", length, "work")) + run(("wait", length, "serve;accept call=accept"), tid=2)
                for length in (100, 200))

    def marks(*options):
        return {each["stack"][0]: each["idle"]
                for each in json.loads(diff(folder, old, new, "--json", *options).stdout)["changes"]}

    assert marks() == {"work": False, "accept": True} and " (idle)\n" in diff(folder, old, new).stdout
    assert marks("--not-idle", "serve") == {"work": False, "accept": False}


def test_pollers_and_watchdogs_follow_the_sleep_that_got_longer(folder):
    def program(slept):
        return (tickers(slept, (1, 2)) + run(("wait", slept, f"watch {SLEEP} unfinished"), tid=3) +
                run(("wait", slept, f"guard {SLEEP} by=1"), tid=4) + run(("wait", slept, f"nap {SLEEP}"), tid=5))

    for old, new, percent in ((1000, 2000, 100), (2000, 1000, -50)):
        cause, *others = changes(folder, program(old), program(new))
        assert cause == ("nap", new - old) and [each[2:] for each in others] == [("knock-on",)] * 3
        assert growth(folder, program(old), program(new)) == percent


def test_where_no_sleep_got_longer_the_first_thread_sets_the_pace(folder):
    old, new = (run(*[("wait", 100, f"retry {SLEEP}")] * tries) + tickers(100 * tries, (2, 3)) for tries in (2, 6))
    assert changes(folder, old, new) == [("retry", 400), ("tick", 800, "knock-on")]


def test_a_wait_that_missed_its_stack_in_one_run_is_not_a_change(folder):
    seen, missed = (run(("run", 500, "main"), ("wait", 80, rest)) for rest in (f"nap {SLEEP}", "[unsampled]"))
    assert not changes(folder, seen, missed) and not changes(folder, missed, seen)


@pytest.mark.parametrize("view", ["wall", "blame", "critical-path"])
def test_every_view_names_the_sleeps_that_changed(folder, view):
    def program(first, second):
        return run(("wait", first, f"main;a;k:schedule {SLEEP} by=timer"),
                   ("wait", second, f"main;c;k:schedule {SLEEP} by=timer"))

    assert changes(folder, program(100, 200), program(300, 50), "--view", view) == [("a", 200), ("c", -150)]
    diff(folder, program(100, 200), program(300, 50), "--view", view, "--fail-above", "10", status=3)
    seen, missed = (run(("run", 500, "main"), ("wait", 80, f"{stack} {SLEEP} by=timer"))
                    for stack in ("nap", "[unsampled]"))
    assert not changes(folder, seen, missed, "--view", view)


def test_blame_allows_for_where_the_exit_falls_in_a_tickers_sleep(folder):
    def program(slept, cut):
        return run(("run", 500, "main"), ("wait", slept, f"nap {SLEEP} by=timer")) + "".join(
            run(("wait", 500 + slept - cut, f"tick {SLEEP} by=timer"), ("wait", cut, f"tick {SLEEP} by=1"), tid=tid)
            for tid in range(2, 10))

    assert not changes(folder, program(50, 5), program(50, 15), "--view", "blame")
    assert not changes(folder, program(50, 15), program(50, 5), "--view", "blame")
    assert not changes(folder, program(50, 200), program(50, 5), "--view", "blame")
    assert changes(folder, program(50, 5), program(150, 15), "--view", "blame")[0] == ("nap", 100)


def test_without_wakers_a_wait_may_grow_with_the_load(folder):
    def program(slept, waker=""):
        return run(("queue", 300, "main"), ("wait", slept, f"nap {SLEEP}{waker}"))

    assert not changes(folder, program(400), program(600))
    assert changes(folder, program(400, " by=timer"), program(600, " by=timer")) == [("nap", 200)]


def test_a_few_samples_more_are_not_a_change(folder):
    assert not changes(folder, run(("run", 10, "main;rare")), run(("run", 25, "main;rare")))


def test_contention_that_nothing_else_explains_is_a_change(folder):
    def program(waited):
        return run(("run", 500, "main;work"), ("wait", waited, "main;pthread_mutex_lock call=futex"))

    assert changes(folder, program(10), program(900)) == [("pthread_mutex_lock", 890)]


def test_a_change_spread_over_callees_goes_to_their_caller(folder):
    def program(each):
        return run(("run", 500, "main;other"), *[("run", each, f"main;parse;rule{i}") for i in range(100)])

    assert changes(folder, program(3), program(9)) == [("parse", 600)]


def test_paths_match_across_builds(folder):
    old = run(("run", 300, "main;a.isra.0;b"), ("run", 300, "main;lib.so:;lib.so:@1"),
              ("run", 300, "m:x::y::h0123456789abcdef"))
    new = run(("run", 300, "main;a.constprop.1.cold+b"), ("run", 300, "main;lib.so:@2"),
              ("run", 300, "m:x::y::hfedcba9876543210"))
    assert not changes(folder, old, new)


def test_fail_above_compares_the_changes_with_the_old_run(folder):
    old, new = run(("run", 1000, "main")), run(("run", 1000, "main"), ("wait", 200, f"main;nap {SLEEP}"))
    diff(folder, old, new, "--fail-above", "21")
    assert "add 20.0%" in diff(folder, old, new, "--fail-above", "19%", status=3).stderr
    diff(folder, new, old, "--fail-above", "0")
    assert "percentage" in diff(folder, old, new, "--fail-above", "much", status=2).stderr


def test_fail_above_does_not_pass_what_it_could_not_compare(folder):
    quick, slow = run(("run", 1000, "main")), run(("run", 1000, "main"), ("wait", 200, f"main;nap {SLEEP}"))
    gate = ("--fail-above", "5")
    for nothing in (("--comm", "typo"), ("--time", "9,"), ("--state", "lost")):
        assert "either recording" in diff(folder, quick, slow, *gate, *nothing, status=1).stderr
        diff(folder, quick, slow, *nothing)
    renamed = slow.replace("thread t1", "thread other")
    assert f"in {folder}/new;" in diff(folder, quick, renamed, *gate, "--comm", "t1", status=1).stderr
    # A run that never blocked is a fair side of a comparison.
    diff(folder, slow, quick, *gate, "--state", "blocked")
    diff(folder, quick, slow, *gate, "--state", "blocked", status=3)
    (folder / "new").write_bytes((folder / "new").read_bytes() + b"damage")
    assert "cannot judge" in dwell("diff", "old", "new", *gate, cwd=folder, status=1).stderr


def test_it_compares_the_last_two_recordings_by_default(folder):
    sketch(folder, run(("run", 900, "main")))
    assert "dwell.data.old" in dwell("diff", cwd=folder, status=1).stderr
    sketch(folder, run(("run", 100, "main")), "dwell.data.old")
    assert dwell("diff", cwd=folder).stdout.split()[:2] == ["+800", "ms"]
    assert "two recordings" in dwell("diff", "dwell.data", cwd=folder, status=2).stderr


def test_different_events_are_refused(folder):
    done = diff(folder, run(("run", 10, "main")), "1 thread a\n1 count 1 1 main event=cycles weight=9",
                status=1)
    assert "measures wall-time" in done.stderr and "--event" in done.stderr


def test_hostile_names_stay_text(folder):
    old, new = hostile_story(10), hostile_story(1000).replace(" run 0 1000 ", " short 0 1000 ")
    new = "\n".join(line.replace("call=", "args=") + " call=nanosleep" if " wait " in line else line
                    for line in new.splitlines())
    text = diff(folder, old, new).stdout
    assert is_safe(text) and sum("blocked: sleep" in line for line in text.splitlines()) == len(HOSTILE_NAMES)
    assert {name.decode(errors="backslashreplace") for name in HOSTILE_NAMES} == {
        name for name, *_ in changes(folder, old, new)}


@pytest.mark.parametrize("stackless_ms, found", [(47, []), (205, [("[kernel]", 200)])])
def test_running_time_without_a_stack_is_held_against_all_running_time(folder, stackless_ms, found):
    old, new = (run(("run", 400, "main;work"), ("run", length, "[kernel]")) for length in (5, stackless_ms))
    assert changes(folder, old, new) == found


LOCK = "work;pthread_mutex_lock call=futex by=1"


def pool(running, queued, blocked, *more):
    """Four workers, and a first thread that waits for them."""
    steps = [("run", running, "work"), ("queue", queued, "work"), ("wait", blocked, LOCK), *more]
    return run(("wait", sum(length for _, length, _ in steps), JOIN)) + "".join(
        run(*steps, tid=tid) for tid in range(2, 6))


def test_threads_that_queue_less_and_so_block_more_are_not_slower(folder):
    loaded, calm = pool(100, 700, 200), pool(100, 300, 500)
    assert not changes(folder, loaded, calm) and not changes(folder, calm, loaded)
    diff(folder, loaded, calm, "--fail-above", "0")


def test_a_run_that_is_no_longer_and_does_no_more_never_fails_the_gate(folder):
    idle = "idle;pthread_cond_wait call=futex by=1"
    old, new = pool(100, 0, 100, ("wait", 1000, idle)), pool(100, 0, 250, ("wait", 820, idle))
    assert changes(folder, old, new) == [("pthread_mutex_lock", 600)] and growth(folder, old, new) == 0
    assert growth(folder, old, new, "--focus", "mutex") > 10
    old, new = run(("run", 2000, "a"), ("run", 100, "b")), run(("run", 1600, "a"), ("run", 450, "b"))
    assert changes(folder, old, new) == [("b", 350)] and growth(folder, old, new) == 0


def test_a_faster_run_does_not_fail_for_sleep_that_the_other_spent_queueing(folder):
    old, new = (pool(100, queued, 0, ("wait", slept, f"nap {SLEEP} by=timer"))
                for queued, slept in ((700, 120), (150, 200)))
    assert growth(folder, old, new) == 0
    assert growth(folder, pool(100, 700, 0), new) > 10


def test_contention_costs_what_it_adds_to_the_run(folder):
    assert growth(folder, pool(100, 0, 400), pool(100, 0, 600)) == 40
    # Four threads on two CPUs, and then all behind one lock.
    assert growth(folder, pool(500, 500, 0), pool(500, 0, 1500)) == 50


def test_load_neither_hides_nor_dilutes_new_work(folder):
    assert growth(folder, pool(100, 900, 200), pool(100, 300, 400, ("run", 20, "audit"))) == 20


def test_the_same_sleeps_made_a_fifth_longer_fail_the_gate(folder):
    def program(count, length):
        return run(("run", 100, "main"), *[("wait", length, f"nap {SLEEP} by=timer")] * count)

    assert growth(folder, program(40, 10), program(40, 12)) == 16
    assert not changes(folder, program(40, 10), program(48, 10))


def test_a_gate_that_passes_more_work_as_noise_says_so(folder):
    old, new = run(("run", 5000, "main")), run(("run", 6000, "main"))
    assert "grew by 20.0%" in diff(folder, old, new, "--fail-above", "10").stderr
    diff(folder, old, new, "--fail-above", "10", "--noise", "10", status=3)


def test_a_wait_for_threads_whose_own_waits_are_noise_is_noise(folder):
    assert not changes(folder, pool(100, 500, 200), pool(100, 550, 420))


@pytest.mark.parametrize("switching_ms, found", [(90, []), (300, [("unlock", 298)])])
def test_the_cost_of_waking_threads_is_held_against_all_running_time(folder, switching_ms, found):
    old, new = (run(("run", 500, "work"), ("run", length, "work;unlock;k:do_futex;k:try_to_wake_up"))
                for length in (2, switching_ms))
    assert changes(folder, old, new) == found
