"""Several inputs: what the reading commands do with each, and what they say of it."""
import json

import pytest

from harness import dwell
from perf_file import CONTEXT_SWITCH, USER, Event, file_form, string
from stories import MS, sketch


@pytest.fixture
def pieces(folder):
    """Three files of a rotated run, each two seconds long."""
    return [sketch(folder, f"1 thread a\n1 run {2000 * i} {2000 * i + 2000} main",
                   f"r.data.20260101-00000{2 * i}.000").path for i in range(3)]


def report(*arguments):
    done = dwell("report", "--json", *arguments)
    return json.loads(done.stdout), done.stderr


def switching(folder, start_ms, others=()):
    """A perf.data with wall time, in which thread 7 runs for three samples of cpu-clock."""
    clock = Event(id=9, flags=CONTEXT_SWITCH)
    samples = [clock.sample((start_ms + n) * MS, 7, (USER, 0x99)) for n in (1, 2, 3)]
    (folder / "perf.data").write_bytes(file_form([*others, clock], [
        clock.comm(start_ms * MS, 7, "app", is_exec=True), *samples, clock.switch((start_ms + 3) * MS, 7, "block"),
        clock.switch((start_ms + 9) * MS, 7, "run"), clock.exit((start_ms + 9) * MS, 7)]))
    return folder / "perf.data"


def test_the_header_says_whether_files_joined(pieces):
    assert "files" not in dwell("report", pieces[0]).stdout
    joined = dwell("report", *pieces)
    assert "; 3 files, joined into one run\n" in joined.stdout and not joined.stderr
    assert "Note" not in joined.stdout
    apart = dwell("report", pieces[0], pieces[2]).stdout
    assert "; 2 files, laid side by side as 2 runs\n" in apart and "within a second" in " ".join(apart.split())
    for inputs, counts in ((pieces[:1], (1, 1)), (pieces, (3, 1)), (pieces[::2], (2, 2))):
        merged, _ = report(*inputs)
        assert (merged["files"], merged["runs"]) == counts and "start_unix_ns" not in merged


@pytest.mark.parametrize("other_tid", [1, 2])
def test_rotated_runs_that_overlap_each_join_up(pieces, folder, other_tid):
    others = [sketch(folder, f"{other_tid} thread b\n{other_tid} run {start} {start + 1500} main", f"b.{start}").path
              for start in (600, 2100, 3600)]
    merged, _ = report(*others, *pieces)
    assert (merged["runs"], merged["wall_ns"]) == (2, 6000 * MS)
    assert [(thread["name"], thread["running_ns"], thread["lost_ns"])
            for thread in merged["threads"]] == [("a", 6000 * MS, 0), ("b", 4500 * MS, 0)]


def test_a_run_joins_up_across_a_rotation_that_no_thread_outlives(pieces, folder):
    restarted, unrelated = (sketch(folder, f"2 thread b\n2 run {start} 7000 main", f"b.{start}").path
                            for start in (6000, 6001))
    merged, _ = report(*pieces, restarted)
    assert (merged["runs"], merged["wall_ns"], len(merged["threads"])) == (1, 7000 * MS, 2)
    assert report(*pieces, unrelated)[0]["runs"] == 2


def test_a_file_given_twice_counts_once(pieces, folder):
    (folder / "link").symlink_to(pieces[0])
    merged, warnings = report(pieces[0], pieces[1], pieces[0], folder / "link")
    assert (merged["files"], merged["weight"]) == (2, 4000 * MS)
    assert f"link: it is the same recording as {pieces[0]}" in warnings


def sampled(path, tid=7, address=0x99, period=MS, name="cpu-clock", host="here"):
    event = Event(name)
    path.write_bytes(file_form([event], [event.sample(n * MS, tid, (USER, address), period=period) for n in (1, 2, 3)],
                               {3: string(host)}))
    return path


@pytest.mark.parametrize("has_wall_time", [False, True])
def test_a_copy_or_import_of_a_perf_data_counts_once(folder, has_wall_time):
    original = switching(folder, 100) if has_wall_time else sampled(folder / "perf.data")
    dwell("import", cwd=folder)
    for name in ("perf.data", "dwell.data"):
        (folder / f"{name}.copy").write_bytes((folder / name).read_bytes())
    merged, warnings = report(original, folder / "dwell.data", *folder.glob("*.copy"))
    assert merged == report(original)[0] and warnings.count("it is the same recording") == 3


@pytest.mark.parametrize("other", [dict(tid=8), dict(address=0x98), dict(period=5), dict(name="cpu-clock:u"),
                                   dict(host="there")], ids=str)
def test_perf_data_files_with_the_same_times_and_counts_are_not_copies(folder, other):
    merged, warnings = report(sampled(folder / "one"), sampled(folder / "other", **other))
    assert merged["files"] == 2 and "same recording" not in warnings


def test_a_damaged_input_is_named(pieces):
    pieces[1].write_bytes(pieces[1].read_bytes() + b"rubbish")
    merged, warnings = report(*pieces)
    assert warnings == f"dwell: {pieces[1]} is incomplete: showing its first 2.00 s\n"
    assert merged["notes"][0].startswith(f"{pieces[1]}: The file is damaged")


@pytest.mark.parametrize("size", [0, 12, 20, 40])
def test_a_file_whose_recorder_was_killed_at_once_is_skipped(pieces, size):
    pieces[2].write_bytes(pieces[2].read_bytes()[:size])
    merged, warnings = report(*pieces)
    assert merged["weight"] == 4000 * MS and f"skipping {pieces[2]}: it is" in warnings
    assert "none of the 2 files" in dwell("report", pieces[2], pieces[2], status=1).stderr


def test_any_other_bad_input_is_an_error(pieces):
    pieces[2].write_text("<!DOCTYPE html>")
    assert f"{pieces[2]}: it is neither" in dwell("report", *pieces, status=1).stderr


def test_an_input_without_the_event_is_named_and_gives_no_header(pieces, folder):
    events = [Event(), Event("task-clock", id=2, config=1)]
    (folder / "perf.data").write_bytes(file_form(events, [each.sample(1, 7, (USER, 0x99)) for each in events]))
    merged, warnings = report(folder / "perf.data", pieces[0])
    assert merged["backend"] == "bpf" and "perf.data has no samples of wall-time" in warnings
    assert merged["threads"][0]["name"] == "a"
    merged, warnings = report(folder / "perf.data", pieces[0], "--event", "task-clock")
    assert merged["backend"] == "perf.data" and f"{pieces[0]} has no samples of task-clock" in warnings

    faults = sketch(folder, "1 thread b\n1 count 1 1 main event=faults weight=5", "faults").path
    merged, warnings = report(folder / "perf.data", faults, "--event", "faults")
    assert merged["backend"] == "bpf" and "perf.data has no samples of faults" in warnings
    merged, warnings = report(folder / "perf.data", faults, "--event", "cpu-clock")
    assert merged["backend"] == "perf.data" and "faults has no samples of cpu-clock" in warnings


@pytest.mark.parametrize("start_ms", [100, 9000])
def test_script_lists_a_live_recording_and_a_perf_data_as_it_does_each_alone(folder, start_ms):
    def entries(*inputs):
        lines = dwell("script", *inputs).stdout.splitlines()
        return sorted((line.split()[0], line.split()[-1]) for line in lines if line[:1].strip())

    live, perf = sketch(folder, "1 thread a\n1 run 0 5 main count=5").path, switching(folder, start_ms)
    assert len(entries(live)) == 5 and entries(live, perf) == entries(live) + entries(perf)


@pytest.mark.parametrize("start_ms", [100, 9000])
@pytest.mark.parametrize("others", [(), (Event("page-faults", config=2),)])
def test_cpu_clock_adds_a_live_recordings_running_time_to_a_perf_datas_samples(folder, start_ms, others):
    live = sketch(folder, "1 thread a\n1 run 0 50 main\n1 wait 50 70 nap").path
    merged, warnings = report(live, switching(folder, start_ms, others), "--event", "cpu-clock")
    assert (merged["weight"], warnings) == (53 * MS, "")


def test_pages_stay_out_of_the_pattern_that_names_rotated_files(pieces, folder):
    for inputs, page in ((pieces, f"merged-{pieces[0].name}.html"), (pieces[:1], "r.data-20260101-000000.000.html")):
        assert dwell("view", *inputs, cwd=folder, env={}).stdout == f"{folder / page}\n"
    assert sorted(folder.glob("r.data.*")) == pieces


def test_the_name_given_to_rotate_leads_to_its_files(pieces, folder):
    assert "r.data.2*" in dwell("report", "-i", "r.data", cwd=folder, status=1).stderr
    assert f"{folder}/r.data.2*" in dwell("script", folder / "r.data", status=1).stderr
    assert "*" not in dwell("report", "-i", "r", cwd=folder, status=1).stderr
