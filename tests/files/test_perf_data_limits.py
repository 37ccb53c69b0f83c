"""A perf.data cannot take more memory or work than its size allows, nor crash dwell by shrinking."""
import os
import resource
import struct
from pathlib import Path

import pytest

import perf_file as perf
from harness import DWELL, Recording, dwell, started, wait_until
from perf_file import USER, Event, file_form, pipe_form, squeezed, words

CLOCK = Event()
SWITCHES = Event(flags=perf.CONTEXT_SWITCH)
INHERIT = 1 << 1


def fork(event, tid, parent):
    return event.other(7, struct.pack("<4IQ", tid, parent, tid, parent, 1), 1, parent)


def deep_paths():
    return [CLOCK], [CLOCK.sample(1, 7, (USER, *[0x1000] * 1000, 0x2000 + n)) for n in range(12_000)]


def group_values():
    leader = Event(fields=perf.USUAL | perf.READ, read_format=0b1100, flags=INHERIT)
    members = [Event("member", id=n, period=0) for n in range(2, 2002)]
    values = words(len(members), *(word for member in members for word in (1, member.id)))
    sample = leader.sample(1, 7, (), values=struct.unpack(f"<{len(values) // 8}Q", values))
    return [leader, *members], [sample[:28] + struct.pack("<I", tid) + sample[32:] for tid in range(1, 5000)]


def threads():
    sample = CLOCK.sample(1, 7, ())
    return [CLOCK], [sample[:28] + struct.pack("<I", tid) + sample[32:] for tid in range(1, 1_000_000)]


def forked_mappings():
    mappings = [CLOCK.mmap(1, 7, "//anon", n << 21) for n in range(5000)]  # Apart, or they would be joined.
    return [CLOCK], mappings + [fork(CLOCK, pid, 7) for pid in range(8, 20_000)]


def losses():
    running = [SWITCHES.switch(1, tid, "run") for tid in range(1, 20_000)]
    return [SWITCHES], running + [SWITCHES.lost(2, 1, 1)] * 50_000


def with_a_gigabyte():
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))


@pytest.mark.skipif(b"__asan_init" in Path(DWELL).read_bytes(), reason="the sanitizer has a heap of its own")
@pytest.mark.parametrize("make", [deep_paths, group_values, threads, forked_mappings, losses])
@pytest.mark.slow
def test_a_small_file_that_describes_too_much_is_refused(tmp_path, make):
    events, records = make()
    (tmp_path / "data").write_bytes(file_form(events, [squeezed(b"".join(records))]))
    done = dwell("report", "-i", tmp_path / "data", status=1, preexec_fn=with_a_gigabyte)
    assert "limit for a file of its size" in done.stderr


def test_samples_that_compress_as_well_as_real_ones_can_are_all_read(tmp_path):
    chain = (USER, *range(0x1000, 0x1000 + 126))
    records = [CLOCK.sample(n * 1001, 7, chain) for n in range(1, 20_001)]
    (tmp_path / "data").write_bytes(pipe_form([CLOCK], [squeezed(b"".join(records))]))
    assert Recording(tmp_path / "data").report()["events"][0]["samples"] == 20_000


def padded_samples(count, padding):
    """The padding is bytes that the event does not describe, and that a reader steps over."""
    return file_form([CLOCK], [CLOCK.sample(n + 1, 7, raw=bytes(padding)) for n in range(count)])


def test_a_large_file_is_read_whole(tmp_path):
    (tmp_path / "data").write_bytes(padded_samples(2000, 60_000))
    assert Recording(tmp_path / "data").report()["events"][0]["samples"] == 2000


# In the large file, it is the thread that maps pages ahead that meets the new end.
@pytest.mark.parametrize("padding, kept_bytes", [(0, 0), (0, 5001), (6000, 15_000_000)])
def test_a_file_that_is_truncated_while_it_is_read(tmp_path, padding, kept_bytes):
    (tmp_path / "data").write_bytes(padded_samples(5000, padding))
    os.mkfifo(tmp_path / "out")
    # An import maps its input, and then waits here for its output to be opened.
    with started(DWELL, "import", "-i", tmp_path / "data", "-o", tmp_path / "out") as importer:
        process = Path(f"/proc/{importer.pid}")
        wait_until(lambda: str(tmp_path / "data") in (process / "maps").read_text()
                   and ") S " in (process / "stat").read_text(), "the import wait")
        os.truncate(tmp_path / "data", kept_bytes)
        (tmp_path / "imported").write_bytes((tmp_path / "out").read_bytes())
        assert importer.wait(60) == 0
    # It is an error only if no sample was used before the cut was noticed.
    done = dwell("report", "-i", tmp_path / "imported", status=None)
    assert done.returncode == ("before its first sample" in done.stderr)
    assert "this perf.data is incomplete" in (done.stderr if done.returncode else done.stdout)
