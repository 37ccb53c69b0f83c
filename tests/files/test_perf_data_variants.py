"""perf.data as other options, versions and processors have perf write it, from scripted records."""
import pytest

import perf_file as perf
from harness import Recording, dwell
from perf_file import MS, ROUND, USER, Event, compressed, file_form, record, words

CLOCK = Event()
THREAD_MAP = record(73, words(1, 7, 0, 0))


@pytest.fixture
def save(tmp_path):
    def write(*arguments, name="perf.data"):
        (tmp_path / name).write_bytes(file_form(*arguments))
        return Recording(tmp_path / name)
    return write


def leaves(recording, *options):
    return {(stack[0], stack[-1]): weight for stack, weight in recording.folded(*options).items()}


def tail(event, program):
    return [THREAD_MAP, event.comm(0, 7, program), event.mmap(0, 7, f"/missing/{program}")]


@pytest.mark.parametrize("pack", [b"".join, lambda records: compressed(b"".join(records))], ids=["plain", "-z"])
def test_names_that_come_after_the_samples_apply_to_them(save, pack):
    samples = [pack([CLOCK.sample(n * MS, 7, (USER, 0x10)) for n in range(1, 9)]), ROUND, ROUND]
    assert leaves(save([CLOCK], samples + tail(CLOCK, "app"))) == {("app", "app+0x10"): 8 * MS}


def test_names_that_come_last_do_not_reach_back_before_an_exec(save):
    records = [CLOCK.sample(1 * MS, 7, (USER, 0x10)), CLOCK.comm(2 * MS, 7, "new", is_exec=True),
               CLOCK.sample(3 * MS, 7, (USER, 0x20))]
    found = leaves(save([CLOCK], records + tail(CLOCK, "new")))
    assert found.pop(("new", "new+0x20")) == MS
    assert len(found) == 1 and "new" not in str(found)


def test_a_mapping_that_comes_last_does_not_replace_the_one_before_it(save):
    records = [CLOCK.mmap(1 * MS, 7, "/missing/old"), CLOCK.sample(2 * MS, 7, (USER, 0x10)),
               CLOCK.mmap(3 * MS, 7, "/missing/new"), CLOCK.sample(4 * MS, 7, (USER, 0x20))]
    assert leaves(save([CLOCK], records + tail(CLOCK, "new"))) == {("new", "old+0x10"): MS, ("new", "new+0x20"): MS}


def test_overwritten_buffers_are_put_in_time_order(save):
    backward = Event(flags=perf.WRITE_BACKWARD)
    records = [part for n in range(9, 0, -1) for part in (backward.sample(n * MS, 7, (USER, n)), ROUND)]
    recording = save([backward], records + tail(backward, "app"))
    assert set(leaves(recording, "--time", "0,0.0015")) == {("app", "app+0x1"), ("app", "app+0x2")}
    assert "too late" not in recording.read("report")


def hybrid(save, suffix="/", name="perf.data"):
    atom, core = Event(f"cpu_atom/cycles{suffix}", 1, 0, 10 << 32), Event(f"cpu_core/cycles{suffix}", 2, 0, 4 << 32)
    other = Event(f"cpu_core/instructions{suffix}", 3, 0, 4 << 32 | 1)
    return save([atom, core, other], [
        THREAD_MAP, atom.comm(0, 7, "app"), atom.mmap(0, 7, "/missing/app"),
        atom.sample(1 * MS, 7, (USER, 0x10), period=15), core.sample(2 * MS, 7, (USER, 0x20), period=82000),
        other.sample(3 * MS, 7, (USER, 0x30), period=7)], name=name)


@pytest.mark.parametrize("suffix", ["/", "/P", ":u/"])
@pytest.mark.parametrize("options", [(), ("--event", "cycles")])
def test_a_hybrid_processors_cores_are_summed(save, suffix, options):
    assert leaves(hybrid(save, suffix), *options) == {("app", "app+0x10"): 15, ("app", "app+0x20"): 82000}


def test_one_kind_of_core_can_still_be_chosen(save):
    recording = hybrid(save)
    for name in ("cpu_atom/cycles/", "cpu_atom/cycles", "cpu_atom"):
        assert leaves(recording, "--event", name) == {("app", "app+0x10"): 15}
    assert leaves(recording, "--event", "instructions") == {("app", "app+0x30"): 7}
    script = recording.read("script", "--event", "cycles")
    assert "cpu_atom/cycles/" in script and "cpu_core/cycles/" in script and "instructions" not in script


def test_hybrid_files_are_compared_by_their_sums(save):
    old, new = hybrid(save, "/P", "old.data"), hybrid(save, "/P", "new.data")
    text = dwell("diff", old.path, new.path).stdout
    assert "cycles:P" in text and "cpu_atom" not in text


@pytest.mark.parametrize("ids", [7 | 8 << 32, 8 | 7 << 32], ids=["pid first", "tid first"])
def test_a_workers_sleep_stays_with_the_worker(save, ids):
    off_cpu = Event("offcpu-time", 2, 1, 10, 1, perf.USUAL ^ (perf.CALLCHAIN | perf.RAW))
    recording = save([CLOCK, off_cpu], [
        CLOCK.comm(100 * MS, 7, "app", is_exec=True), CLOCK.fork(101 * MS, 8, parent=7, pid=7),
        off_cpu.sample(150 * MS, 0, period=1, raw=words(ids, 40 * MS, 2, USER, 0x20, 0)),
        off_cpu.sample(2**64 - 2**32, 0, period=1, raw=words(7 | 8 << 32, 5 * MS, 2, USER, 0x30, 0))])
    blocked = {(thread["pid"], thread["tid"]): thread["blocked_ns"] for thread in recording.report()["threads"]}
    assert blocked == {(7, 7): 0, (7, 8): 45 * MS}


@pytest.mark.parametrize("feature, is_known", [(32, True), (33, True), (34, True), (60, False)])
def test_newer_header_sections_are_known(save, feature, is_known):
    recording = save([CLOCK], [CLOCK.sample(MS, 7)], {feature: words(1)})
    assert ("unknown kinds" not in " ".join(recording.read("report").split())) == is_known
