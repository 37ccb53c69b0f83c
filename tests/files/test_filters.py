"""--focus, --ignore and --comm, and what is said when a filter matches nothing."""
import json

import pytest

from harness import dwell
from stories import MS, SERVER, hostile_story, is_safe, sketch


def total_ms(folder, *options, story=SERVER):
    folded = sketch(folder, story).read("export", "--format", "folded", *options)
    return sum(int(line.rsplit(" ", 1)[1]) for line in folded.splitlines()) // 1000


def complaint(folder, *options, story=SERVER):
    return dwell("report", sketch(folder, story).path, *options).stderr


@pytest.mark.parametrize("options, ms", [
    (("--focus", "serve"), 100), (("--focus", "^(parse|tidy)$"), 53), (("--focus", "parse", "--focus", "tidy"), 53),
    (("--ignore", "serve"), 200), (("--focus", "serve", "--ignore", "mutex"), 45),
    (("--focus", "io_schedule"), 40), (("--focus", "truncated"), 33),
    (("--focus", "skip"), 20), (("--focus", "skip", "--no-inline"), 0),
    (("--focus", "libz.*"), 25), (("--focus", "source.c"), 100), (("--focus", "prog"), 0),
    (("--focus", "serve", "--state", "blocked", "--time", "0,0.03"), 10)])
def test_a_stack_is_kept_or_dropped_by_any_of_its_frames(folder, options, ms):
    assert total_ms(folder, *options) == ms


def test_in_blame_they_choose_among_the_stacks_that_are_charged(folder):
    assert total_ms(folder, "--view", "blame", "--tid", 1, "--focus", "fdatasync") == 40
    assert total_ms(folder, "--view", "blame", "--tid", 1, "--ignore", r"\[disk\]") == 20


@pytest.mark.parametrize("command", [
    ["report"], ["report", "--json"], ["report", "--top-down"], ["script"],
    *(["export", "--format", name] for name in ("svg", "firefox", "speedscope", "perfetto"))])
def test_every_command_drops_ignored_waits_and_calls(folder, command):
    def output(*options):
        return dwell(*command, sketch(folder, SERVER).path, "--tid", 2, *options, encoding=None).stdout

    assert b"fdatasync" in output() and b"fdatasync" not in output("--ignore", "fdatasync")


def test_diff_compares_only_the_stacks_in_focus(folder):
    old, new = (sketch(folder, f"1 thread a\n1 wait 0 {ms} a call=nanosleep\n1 wait {ms} {2 * ms} b call=nanosleep",
                       f"{ms}.data").path for ms in (100, 300))
    changes = json.loads(dwell("diff", old, new, "--json", "--focus", "^b$").stdout)["changes"]
    assert [(each["stack"], each["delta"]) for each in changes] == [(["b"], 200 * MS)]


def test_a_bad_expression_is_a_usage_error(folder):
    assert "--ignore takes a regular expression" in dwell("report", "--ignore", "a(", status=2).stderr


@pytest.mark.parametrize("names, ms", [("pool-*", 3), ("pool-[2-9]", 2), ("pool-?,a[1]", 7), ("a[1]", 4), ("pool", 0),
                                       ("connection-handler-7", 8)])
def test_comm_takes_globs_plain_names_and_names_that_the_kernel_cut(folder, names, ms):
    story = "".join(f"{tid} thread {name}\n{tid} run 0 {tid} f\n"
                    for tid, name in ((1, "pool-1"), (2, "pool-2"), (4, "a[1]"), (8, "connection-hand")))
    assert total_ms(folder, "--comm", names, story=story) == ms


@pytest.mark.parametrize("options, said", [
    (("--comm", "wrter"), "--comm; its threads are named server, writer and spare"),
    (("--pid", 9, "--comm", "writer"), "--pid; its processes are 1 (server)"),
    (("--tid", 9), "--tid; its threads are 1 (server), 2 (writer) and 3 (spare)"),
    (("--state", "lost", "--view", "blame"), "--state; its time is blocked and running"),
    (("--focus", "fdatasnyc"), "did you mean --focus 'fdatasync'?"),
    (("--focus", "nothing"), "--focus; its time is in pthread_cond_wait, pthread_mutex_lock, fdatasync"),
    (("--ignore", "."), "--ignore matches every stack"),
    (("--comm", "spare", "--focus", "serve"), "the filters together")])
def test_a_filter_that_matches_nothing_says_what_there_is(folder, options, said):
    assert said in complaint(folder, *options)


def test_that_list_is_short_and_safe(folder):
    said = complaint(folder, "--comm", "nobody", story=hostile_story())
    assert is_safe(said) and said.count("\n") == 1 and "and 3 more" in said
