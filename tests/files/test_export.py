"""dwell export and dwell view, and the formats that need no browser."""
import collections
import json
import os
import re
import shutil
import subprocess
import time

import pytest

from harness import dwell
from stories import HOSTILE_NAMES, MS, SERVER, hostile_story, is_safe, sketch

FORMATS = ("folded", "html", "pprof", "firefox", "speedscope", "perfetto", "svg")

# The columns that the Firefox Profiler's types require in version 48 of its processed format, each with
# the table that it indexes, if any.
FIREFOX_TABLES = {
    "samples": dict(stack="stackTable", time=None, weight=None),
    "markers": dict(name="stringArray", startTime=None, endTime=None, phase=None, category="categories",
                    data=None),
    "stackTable": dict(frame="frameTable", prefix="stackTable", category="categories", subcategory=None),
    "frameTable": dict(func="funcTable", category="categories", subcategory=None, line=None, column=None,
                       address=None, inlineDepth=None, nativeSymbol="nativeSymbols", innerWindowID=None,
                       implementation="stringArray"),
    "funcTable": dict(name="stringArray", fileName="stringArray", resource="resourceTable", isJS=None,
                      relevantForJS=None, lineNumber=None, columnNumber=None),
    "resourceTable": dict(name="stringArray", type=None, lib=None, host="stringArray"),
    "nativeSymbols": dict(libIndex=None, address=None, name=None, functionSize=None),
}


def need(program):
    return shutil.which(program) or pytest.skip(f"it needs {program}")


def unmarked(folded):
    """Folded stacks in nanoseconds, without the marks after names."""
    return {
        tuple(re.sub(r"_\[.\]$", "", name) for name in stack): weight * 1000
        for stack, weight in folded.items()
    }


def pprof(folder, *options):
    return subprocess.run([need("go"), "tool", "pprof", *options, folder / "out.pb.gz"], check=True,
                          encoding="utf-8", capture_output=True, env={**os.environ, "HOME": folder}).stdout


def firefox_stacks(profile):
    """Checks every table, and adds up the samples by thread name and stack."""
    weights = collections.Counter()
    for thread in profile["threads"]:
        lengths = {name: thread[name]["length"] for name in FIREFOX_TABLES}
        lengths.update(stringArray=len(thread["stringArray"]), categories=len(profile["meta"]["categories"]))
        for table, columns in FIREFOX_TABLES.items():
            for column, target in columns.items():
                assert len(thread[table][column]) == lengths[table]
                assert not target or all(row is None or -1 <= row < lengths[target]
                                         for row in thread[table][column])
        assert thread["samples"]["time"] == sorted(thread["samples"]["time"])
        assert isinstance(thread["pid"], str)
        for node, weight in zip(thread["samples"]["stack"], thread["samples"]["weight"]):
            names = []
            while node is not None:
                function = thread["frameTable"]["func"][thread["stackTable"]["frame"][node]]
                names.append(thread["stringArray"][thread["funcTable"]["name"][function]])
                assert (thread["stackTable"]["prefix"][node] or -1) < node
                node = thread["stackTable"]["prefix"][node]
            weights[(thread["name"], *reversed(names))] += round(weight * MS)
    return weights


def speedscope_stacks(content):
    weights = collections.Counter()
    for profile in content["profiles"]:
        assert sum(profile["weights"]) == profile["endValue"]
        for sample, weight in zip(profile["samples"], profile["weights"], strict=True):
            names = (content["shared"]["frames"][frame]["name"] for frame in sample)
            weights[(profile["name"].rsplit(" ", 1)[0], *names)] += weight
    return weights


def test_folded_has_marks_and_microseconds(folder):
    recording = sketch(folder, SERVER)
    stacks = recording.folded()
    assert stacks["server", "main", "serve", "parse", "skip_[i]"] == 20_000
    assert stacks["server", "main", "serve", "pthread_mutex_lock", "futex_wait_[k]"] == 55_000
    assert stacks["writer", "[truncated]", "tidy"] == 33_000
    assert sum(stacks.values()) == 300_000
    assert recording.folded("--event", "page-faults", "--tid", "2") == {("writer", "start", "save"): 100}


def test_go_tool_pprof_has_the_same_totals(folder):
    sketch(folder, SERVER).read("export", "-o", folder / "out.pb.gz")
    top = pprof(folder, "-top", "-unit=ns")
    assert "File: program\n" in top and "Type: wall\n" in top and f"of {300 * MS}ns total" in top
    assert re.search(rf" {20 * MS}ns .* skip \(inline\)\n", top)
    assert f"of {93 * MS}ns total" in pprof(folder, "-top", "-unit=ns", "-sample_index=cpu")
    assert f"of {205 * MS}ns total" in pprof(folder, "-top", "-unit=ns", "-sample_index=waiting")
    assert f"accounting for {40 * MS}ns," in pprof(folder, "-top", "-unit=ns", "-tagfocus=wait=disk")
    assert re.search(rf" {55 * MS}ns .* serve source.c:11\n", pprof(folder, "-top", "-lines", "-unit=ns"))
    assert re.search(r"100.0ms .*: writer\n.*", pprof(folder, "-tags"))


def test_firefox_has_the_same_stacks_with_categories_and_markers(folder):
    recording = sketch(folder, SERVER)
    profile = json.loads(recording.read("export", "--format", "firefox"))
    assert firefox_stacks(profile) == unmarked(recording.folded())
    assert "grey" in [category["color"] for category in profile["meta"]["categories"]]
    server, writer, _ = profile["threads"]
    assert server["isMainThread"] and not writer["isMainThread"]
    markers = server["markers"]
    assert (markers["startTime"][0], markers["endTime"][0]) == (20, 70)
    assert markers["data"][0]["detail"] == "writer"
    assert profile["meta"]["categories"][markers["category"][0]]["name"] == "lock"
    assert [data["type"] for data in writer["markers"]["data"]] == ["Wait", "SystemCall"]


def test_the_firefox_profilers_own_loader_has_the_same_totals(folder):
    def cli(*arguments):
        return subprocess.run([need("profiler-cli"), *arguments], capture_output=True, text=True, env={
            **os.environ, "PROFILER_CLI_SESSION_DIR": folder, "PROFILER_CLI_NO_SYMBOLICATE": "1"})

    sketch(folder, SERVER).read("export", "-o", folder / "out.firefox.json")
    try:
        # On a busy machine this returns before its daemon is ready.
        cli("load", folder / "out.firefox.json", "--session", "test")
        for _ in range(100):
            done = cli("thread", "samples", "--thread", "t-0", "--session", "test")
            if not done.returncode:
                break
            time.sleep(0.3)
        assert re.search(r"lock .* 50 +50.0%", done.stdout)
        assert re.search(r"main - total: 100(\.0*)?ms", done.stdout)
    finally:
        cli("stop", "test")


def test_speedscope_has_the_same_stacks(folder):
    recording = sketch(folder, SERVER)
    assert speedscope_stacks(json.loads(recording.read("export", "--format", "speedscope"))) == unmarked(
        recording.folded())


def test_a_name_that_two_binaries_have_is_given_to_neither(folder):
    recording = sketch(folder, "1 thread a\n1 run 0 20 /x/small:main@3\n1 run 20 30 /x/small:own\n"
                               "1 run 30 35 /x/lib.so:shared\n"
                               "2 thread b\n2 run 0 150 /x/big:main\n2 run 150 155 /y/lib.so:shared")
    assert "main (" not in recording.read("report") and "own (small)" in recording.read("report")
    assert json.loads(recording.read("export", "--format", "speedscope"))["shared"]["frames"] == [
        {"name": "main"}, {"name": "own", "file": "/x/small"}, {"name": "shared", "file": "lib.so"}]
    assert '"function":"main","binary":""' in recording.read("report", "--json")


@pytest.mark.parametrize("other", ["2 run 0 9 /x/big:main", "2 call 0 9 /x/big:main call=read",
                                   "1 wait 20 30 [unsampled] by=2 waker=/x/big:main\n2 run 0 30 [running]"])
def test_perfetto_does_not_give_a_shared_name_to_the_first_binary(folder, other):
    recording = sketch(folder, f"1 thread a\n2 thread b\n1 run 0 20 /x/small:main\n{other}")
    assert b"x/small" not in dwell("export", "--format", "perfetto", "-i", recording.path, encoding=None).stdout


@pytest.mark.parametrize("name, stacks_of", [("firefox", firefox_stacks), ("speedscope", speedscope_stacks)])
def test_hostile_names_stay_text_in_json(folder, name, stacks_of):
    text = sketch(folder, hostile_story()).read("export", "--format", name)
    assert is_safe(text) and "<" not in text
    names = [name.decode(errors="backslashreplace") for name in HOSTILE_NAMES]
    assert stacks_of(json.loads(text)) == {(name, "main", name): 20 * MS for name in names}


def test_hostile_names_stay_text_in_folded_stacks(folder):
    recording = sketch(folder, hostile_story())
    assert is_safe(recording.read("export", "--format", "folded"))
    stacks = recording.folded()
    assert len(stacks) == len(HOSTILE_NAMES) and set(stacks.values()) == {20_000}
    assert all(stack == (stack[0], "main", stack[0]) for stack in stacks)


def test_hostile_names_stay_text_in_pprof(folder):
    sketch(folder, hostile_story()).read("export", "-o", folder / "out.pb.gz")
    assert is_safe(pprof(folder, "-raw").replace("\t", " "))
    assert len(re.findall(r"^ +20ms ", pprof(folder, "-top"), re.MULTILINE)) == len(HOSTILE_NAMES)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("options", [("--view", "critical-path"), ("--event", "page-faults"),
                                     ("--comm", "nobody"), ("--time", "0.03,0.08", "--no-inline")])
def test_every_format_takes_every_kind_of_selection(folder, name, options):
    def export(*given):
        return dwell("export", "--format", name, *given, cwd=folder, encoding=None).stdout

    sketch(folder, SERVER)
    assert export(*options) != export()


@pytest.mark.parametrize("name, file", zip(FORMATS, ("a.folded", "a.HTML", "a.pb.gz", "a.firefox.json",
                                                     "a.speedscope.json", "a.pftrace", "a.svg")))
def test_the_outputs_name_decides_the_format(folder, name, file):
    sketch(folder, SERVER).read("export", "-o", folder / file)
    assert (folder / file).read_bytes() == dwell("export", "--format", name, cwd=folder, encoding=None).stdout


def test_mistakes_are_named(folder):
    sketch(folder, SERVER)
    assert "speedscope" in dwell("export", "-o", "a.json", cwd=folder, status=2).stderr
    assert "'png' is not a format" in dwell("export", "--format", "png", cwd=folder, status=2).stderr
    assert "No space left" in dwell("export", "--format", "html", "-o", "/dev/full", cwd=folder,
                                    status=1).stderr
    assert "is the recording" in dwell("export", "--format", "html", "-o", "./dwell.data", cwd=folder,
                                       status=1).stderr


def test_view_prints_the_path_where_there_is_no_display(folder):
    sketch(folder, SERVER)
    done = dwell("view", cwd=folder, env={})
    assert done.stdout == f"{folder}/dwell.data.html\n" and "no display" in done.stderr
    assert (folder / "dwell.data.html").read_text().startswith("<!DOCTYPE html>")


def test_view_opens_the_browser(folder):
    sketch(folder, SERVER)
    os.mkfifo(folder / "opened")
    (folder / "browser").write_text('#!/bin/sh\necho "$@" > opened\n')
    (folder / "browser").chmod(0o755)
    done = dwell("view", "-o", "my page.html", cwd=folder,
                 env={"DISPLAY": ":0", "BROWSER": folder / "browser"})
    assert not done.stderr and (folder / "opened").read_text() == f"{folder}/my page.html\n"
