"""Recordings that go on and on: each segment becomes a file, and is named while recording goes on."""
import contextlib
import json
import os
import re
import socket
from pathlib import Path

import pytest

from harness import (NO_FRAME_POINTERS, Recording, assert_time_adds_up, dwell, started, wait_until, weight_in,
                     workload)
from steal import stolen_us


def rotated(backend, folder, interval, *command):
    backend.dwell("record", "-o", folder / "part", "--rotate", interval, "--", *command)
    return [Recording(path) for path in sorted(folder.glob("part.*"))]


@pytest.mark.backends("bpf", "perf")
def test_a_rotated_file_holds_its_own_stacks_and_not_all_before_it(backend, folder):
    parts = rotated(backend, folder, "250ms", workload("branching.c"), 3)
    bytes_a_stack = []

    for part in parts[1:-1]:
        if part.report()["threads"][0]["running_ns"] < 50e6:
            continue
        stacks = part.folded("--state", "running")
        paths = [stack for stack in stacks if stack[-1] == "descend"]
        assert weight_in(stacks, "_start", "main", "descend") > 0
        assert all(set(path[path.index("main") + 1:-1]) <= {"left", "right"} for path in paths)
        bytes_a_stack.append(part.path.stat().st_size / len(stacks))
    assert len(bytes_a_stack) >= 4
    assert min(bytes_a_stack[-2:]) < 2 * max(bytes_a_stack[:2])


@pytest.mark.backends("bpf", "perf")
def test_jit_code_that_is_made_after_a_rotation_has_its_name(backend, folder):
    parts = rotated(backend, folder, "100ms", workload("jit.c"), "map")
    merged = parts[0].folded(*(word for part in parts[1:] for word in ("-i", part.path)))
    Path(f"/tmp/perf-{parts[0].report()['threads'][0]['pid']}.map").unlink()

    assert weight_in(merged, "run_second", "second_[j]") > 0
    assert weight_in(merged, "run_second", "first_[j]") == 0


def test_each_rotated_file_holds_the_time_of_its_own_interval(backend, folder):
    parts = rotated(backend, folder, "500ms", "sh", "-c", "sleep 0.45; sleep 0.7; sleep 0.7")
    reports = [part.report() for part in parts]
    merged = parts[0].report(*(word for part in parts[1:] for word in ("-i", part.path)))

    assert len(parts) >= 3 and len(merged["threads"]) <= 4
    for report in reports:
        assert_time_adds_up(report, carried_ns=50e6 + stolen_us() * 1000)
    assert_time_adds_up(merged)


def test_the_suggested_pattern_names_only_the_rotated_files(folder):
    for name in ("dwell.data.old", "dwell.data.html"):
        (folder / name).touch()
    summary = dwell("record", "--rotate", "200ms", "--", "sleep", "0.5", cwd=folder).stderr
    matched = set(folder.glob(re.search(r"next: dwell report (\S+)", summary)[1]))
    assert {path.name for path in set(folder.iterdir()) - matched} == {"dwell.data.old", "dwell.data.html"}


@pytest.mark.backends("bpf")
def test_the_summary_of_a_rotated_run_tells_of_losses_in_earlier_files(backend, folder):
    script = "kill -STOP $PPID; sh -c 'for i in $(seq 300); do /bin/true; done'; kill -CONT $PPID; sleep 1"
    done = backend.dwell("record", "--buffer", 16, "-o", folder / "part", "--rotate", "300ms", "--", "sh", "-c", script)
    assert re.search(r"earlier files lost .* and [\d,]+ records", done.stderr)


def rows_of(report, least_share=0):
    """What the report lists, without the figures."""
    keys = {"locks": ("name",), "waits": ("function", "kind", "call_site"), "functions": ("function", "binary")}
    return [(table, *(row[key] for key in keys[table])) for table in keys for row in report[table]
            if row["weight"] >= least_share * report["weight"]]


@pytest.mark.backends("bpf", "perf")
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_rotated_run_has_the_rows_of_an_unrotated_one(backend, folder, build_id):
    program = workload("lock_hog.c", (*NO_FRAME_POINTERS, f"-Wl,--build-id={build_id}"))
    first, *others = rotated(backend, folder, "200ms", program)
    merged, whole = first.report(*(part.path for part in others)), backend.record(folder, "--", program).report()

    assert len(others) >= 2 and merged["runs"] == 1
    assert [thread["name"] for thread in merged["threads"]] == [thread["name"] for thread in whole["threads"]]
    # These are two runs, so their smallest rows differ by chance.
    for row in rows_of(merged, 0.02) + rows_of(whole, 0.02):
        assert rows_of(merged).count(row) == rows_of(whole).count(row), row
    assert rows_of(merged).count(("locks", "table_lock")) == 1


@pytest.mark.backends("bpf")
def test_an_overload_is_noted_only_in_the_files_that_it_touched(backend, folder):
    script = "kill -STOP $PPID; sh -c 'for i in $(seq 300); do /bin/true; done'; kill -CONT $PPID; sleep 2"
    backend.dwell("record", "--buffer", 256, "-o", folder / "part", "--rotate", "300ms", "--", "sh", "-c", script)
    noted = [any("buffer was filling up" in note for note in Recording(path).report()["notes"])
             for path in sorted(folder.glob("part.*"))]

    assert any(noted[:2]) and not noted[-2]


@pytest.mark.backends("poll")
def test_what_a_back_end_cannot_see_is_noted_in_every_file(backend, folder):
    parts = rotated(backend, folder, "200ms", "sleep", 1)

    assert len(parts) >= 3
    for part in parts:
        assert any("poll cannot see" in note for note in part.report()["notes"])


@contextlib.contextmanager
def silent_debuginfod(folder, seconds):
    """The environment that points dwell at a server which takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield {**os.environ, "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.getsockname()[1]}", "no_proxy": "*",
               "DEBUGINFOD_MAXTIME": str(seconds), "DEBUGINFOD_CACHE_PATH": str(folder / "cache")}


@pytest.mark.backends("bpf", "perf")
def test_a_stalled_download_costs_no_records(backend, folder):
    with silent_debuginfod(folder, 3) as environment:
        summary = backend.dwell("record", "--buffer", 2048, "-o", folder / "part", "--rotate", "300ms", "--",
                                workload("branching.c"), 4, env=environment).stderr
    if "install libdebuginfod1" in summary:
        pytest.skip("libdebuginfod1 is not installed")
    first, *others = sorted(folder.glob("part.*"))
    report = Recording(first).report(*others)
    stacks = Recording(first).folded("--state", "running", *others)

    assert any("debuginfod ran out of time" in note for note in Recording(first).report()["notes"])
    assert any("longer than --rotate" in note for note in report["notes"])
    assert report["finished"] and report["runs"] == 1
    assert_time_adds_up(report)
    assert backend.name == "perf" or report["lost_records"] == 0
    assert weight_in(stacks, "main", "descend") > 0.9 * sum(stacks.values())


@pytest.mark.backends("bpf")
def test_a_recorder_that_is_killed_during_a_download_leaves_every_file_readable(backend, folder):
    def long_files():
        return [path for path in sorted(folder.glob("part.*"))
                if "descend" in dwell("export", "--format", "folded", "-i", path, status=None).stdout]

    with silent_debuginfod(folder, 600) as environment, started(workload("branching.c"), 100) as target:
        with started(*backend.command("record", "-o", folder / "part", "--rotate", "300ms", "-p", target.pid),
                     env=environment):
            wait_until(lambda: len(long_files()) >= 3, "three files with samples")
    first, *others = long_files()
    stacks = Recording(first).folded("--state", "running", *others)

    assert len(others) >= 2 and Recording(first).report(*others)["runs"] == 1
    assert weight_in(stacks, "main", "descend") > 0.9 * sum(stacks.values())


def test_a_file_that_keep_has_just_deleted_is_skipped_with_a_warning(folder):
    dwell("record", "-o", folder / "run", "--rotate", "200ms", "--", "sleep", "0.9")
    oldest, *others = sorted(folder.glob("run.2*"))
    oldest.unlink()
    done = dwell("report", "--json", oldest, *others)

    assert f"skipping {oldest}" in done.stderr and json.loads(done.stdout)["files"] == len(others)
    assert "No such file" in dwell("report", folder / "mistyped", *others, status=1).stderr
