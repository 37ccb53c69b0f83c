"""The page's totals are the report's, for any mix of range, threads, states and view."""
import random
from pathlib import Path
from typing import Any

import pytest

from pages import STATES, by_state, in_both_browsers, reported, show, states_in, with_waits_summed
from stories import BUILD_STORY, MS, sketch

SEEDS, MIXES_EACH, THREADS, LENGTH_MS = 5, 100, 6, 400
VIEWS = {"wall": "", "blame": "1", "critical-path": "2"}
# The page's categories: the kinds of wait lie between runnable and lost.
CATEGORIES = {"running": [0], "runnable": [1], "blocked": range(2, 16), "lost": [16]}
WAITS = ("lock;libc.so.6:pthread_mutex_lock;k:futex_wait by={waker} waker=main;unlock call=futex lock=table",
         "save;libc.so.6:fsync;k:io_schedule by=disk file=/data/{waker}",
         "listen;libc.so.6:accept socket=:80 role=listening by=client",
         "pause;libc.so.6:nanosleep by=timer")


def random_life(dice: random.Random, tid: int) -> str:
    """Stretches in which samples and sums of short waits overlap each other, and span exact waits."""
    story, now = "", dice.randrange(40) if tid > 1 else 0
    while now < LENGTH_MS:
        start, free = now, 0
        for _ in range(dice.randrange(1, 4)):
            busy, length = dice.randrange(1, 9), dice.randrange(1, 20)
            free, now = free + busy, now + busy
            # A thread waits only for later ones, so that no two wait for each other.
            wait = dice.choice(WAITS[tid == THREADS:]).format(waker=dice.randint(min(tid + 1, THREADS), THREADS))
            story += (f"{tid} wait {now} {now + length} main;{wait}\n" if dice.random() < 0.8 else
                      f"{tid} queue {now} {now + length} main;work busy=backup\n")
            now += length
        running = free * dice.choice((0.25, 0.5, 0.75))
        story += (f"{tid} run {start} {now} main;work;step{dice.randrange(4)} weight={running} count={free}\n"
                  f"{tid} short {start} {now} main;send;libc.so.6:write;k:pipe_write weight={free - running} count=9\n")
        if dice.random() < 0.1:
            story += f"{tid} lost {now} {now + 3} [lost]\n"
            now += 3
    return story


def random_story(dice: random.Random) -> str:
    tids = range(1, THREADS + 1)
    threads = "".join(f"{tid} thread worker-{tid} pid={tid - (tid - 1) % 3}{' parent=1' * (tid > 1)}\n" for tid in tids)
    # All live to one end, as in a service that was recorded for a while.
    lives = [random_life(dice, tid) for tid in tids]
    ends = [max(int(line.split()[3]) for line in life.splitlines()) for life in lives]
    return threads + "".join(f"{life}{tid} run {end} {max(ends) + 5} main;stop\n"
                             for tid, life, end in zip(tids, lives, ends))


def random_mix(dice: random.Random) -> tuple[dict[str, str], list[str]]:
    """As the page's settings, and as the report's options."""
    view = dice.choice(list(VIEWS))
    settings, options = {"data": VIEWS[view]}, ["--view", view]
    states = dice.sample(STATES, dice.choice((1, 2, 3, 4, 4)))
    settings["hide"] = "_".join(str(each) for state in STATES if state not in states for each in CATEGORIES[state])
    options += ["--state", ",".join(states)]
    if dice.random() < 0.8:
        start, end = sorted(dice.sample(range(1, LENGTH_MS * MS), 2))
        settings["range"] = f"{start}_{end}"
        options += ["--time", f"{start}ns,{end}ns"]
    if dice.random() < 0.6:
        tids = dice.sample(range(1, THREADS + 1), dice.randint(1, 3))
        settings["threads"] = "_".join(str(tid - 1) for tid in tids)
        options += ["--tid", ",".join(map(str, tids))]
    return settings, options


@pytest.mark.parametrize("driver, seed", [*(("chromium", seed) for seed in range(SEEDS)), ("firefox", SEEDS)],
                         indirect=["driver"])
def test_seeded_mixes(driver: Any, folder: Path, seed: int) -> None:
    dice = random.Random(seed)
    recording = sketch(folder, random_story(dice))
    assert recording.report()["idle_weight"]
    page, mixes = show(driver, recording), [random_mix(dice) for _ in range(MIXES_EACH)]
    reports = [recording.report(*options) for _, options in mixes]
    assert sum(report["weight"] > 0 for report in reports) > MIXES_EACH * 0.7
    with_idle, folded = (page.totals_at({**settings, "idle": idle} for settings, _ in mixes) for idle in ("1", ""))
    for (_, options), report, whole, active in zip(mixes, reports, with_idle, folded, strict=True):
        # Each slice that is cut is rounded to a nanosecond.
        assert with_waits_summed(whole) == pytest.approx(states_in(report), abs=50), options
        assert sum(active.values()) == pytest.approx(report["weight"] - report["idle_weight"], abs=50), options


SPANNING = """
1 thread app
1 run 0 100 main;work weight=20 count=20
1 wait 10 90 main;libc.so.6:nanosleep by=timer
"""


@in_both_browsers
def test_a_dragged_range_leaves_samples_out_of_the_waits_that_they_span(driver: Any, folder: Path) -> None:
    recording = sketch(folder, SPANNING)
    for options in ((), ("--state", "running")):
        page = show(driver, recording, "idle=1", options)
        page.drag(page.bar(0.05, 0), page.bar(0.6, 0))
        start, end = driver.execute_script("return location.hash").split("range=")[1].split("&")[0].split("_")
        assert by_state(page) == pytest.approx(reported(recording, "--time", f"{start}ns,{end}ns", *options), abs=1)
        assert by_state(page)["running"] == pytest.approx(10 * MS - int(start), abs=1)


def test_blame_in_a_range_fills_the_wait_where_its_wakers_samples_are_uneven(driver: Any, folder: Path) -> None:
    recording = sketch(folder, """1 thread a\n2 thread b pid=1\n1 wait 0 100 main;libc.so.6:pthread_mutex_lock by=2
        2 run 0 50 main;dense weight=50\n2 run 50 100 main;sparse weight=10""")
    for view in ("blame", "critical-path"):
        page = show(driver, recording, f"data={VIEWS[view]}&range={40 * MS}_{70 * MS}")
        assert by_state(page) == pytest.approx(reported(recording, "--view", view, "--time", "0.04,0.07"), abs=1)
        assert sum(page.totals().values()) == pytest.approx(30 * MS, abs=1)


@in_both_browsers
def test_a_picked_process_has_its_own_critical_path(driver: Any, folder: Path) -> None:
    recording = sketch(folder, BUILD_STORY)
    page = show(driver, recording)
    page.choose(".thread", "sh", shift=True)
    page.choose("#views button", "Critical")
    assert by_state(page) == reported(recording, "--view", "critical-path", "--pid", "11")
    assert page.text("#status") == "The critical path of sh (11): 478 ms, 100%"
    assert page.texts(".thread span:last-child") == ["11", "12"]


def test_a_range_of_the_critical_path_is_part_of_the_whole_path_and_says_so(driver: Any, folder: Path) -> None:
    recording = sketch(folder, BUILD_STORY)
    page = show(driver, recording, f"data=2&range={100 * MS}_{200 * MS}")
    assert page.totals() == {"sleep": recording.report("--view", "critical-path", "--time", "0.1,0.2")["weight"]}
    assert "part of the whole path" in page.text("#explanation")


def test_a_path_that_the_page_lacks_is_named_with_its_command(driver: Any, folder: Path) -> None:
    page = show(driver, sketch(folder, BUILD_STORY), "data=2&threads=3", ("--pid", "10,11"))
    assert page.totals() == {} and "--view critical-path --tid 13" in page.text("#explanation")


def test_blame_on_a_parallel_build_has_the_reports_shares(driver: Any, folder: Path) -> None:
    recording = sketch(folder, BUILD_STORY)
    page = show(driver, recording)
    page.choose("#views button", "Blame")
    report = recording.report("--view", "blame")
    assert by_state(page) == states_in(report) and not report["idle_weight"]
    assert page.totals()["running"] > 900 * MS < page.totals()["sleep"]


def test_shares_whole_stacks_and_pools_are_the_reports(driver: Any, folder: Path) -> None:
    recording = sketch(folder, """1 thread pool-1-thread\n2 thread pool-22-thread pid=1
        1 run 0 30 main;work count=3\n1 wait 30 100 main;libc.so.6:accept socket=:80 role=listening
        2 run 0 40 main;work count=4\n2 run 40 50 ?;tidy count=90\n2 wait 50 70 main;libc.so.6:fsync;k:io_schedule""")
    page, report = show(driver, recording), recording.report()
    assert "20% waiting for the disk" in page.text("#verdict") and "20.0 ms, 20.0%" in page.text("#states")
    assert page.text("#status") == "All threads, less idle waits: 100 ms, 100%"
    assert f"{report['stacks']['complete_weight'] / report['weight']:.1%} has whole stacks" in page.text("#facts")
    assert page.hover(page.box(0.9, 1)).startswith("pool-*-thread")
