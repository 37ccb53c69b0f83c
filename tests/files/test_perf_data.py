"""Reading perf.data: the public files, and scripted ones for what this machine's perf cannot record."""
import json
import random
import struct

import pytest

import perf_file as perf
from harness import Recording, dwell
from perf_file import (DEFERRED, KERNEL, MS, ROUND, USER, Event, compressed, file_form, pipe_form, record,
                       words)

CLOCK = Event()
START = [CLOCK.comm(0, 7, "app"), CLOCK.mmap(0, 7, "/missing/app")]
BOTH_FORMS = pytest.mark.parametrize("form", [file_form, pipe_form])
IN_KERNEL = 0xffffffff81000010


@pytest.fixture
def save(tmp_path):
    def write(data):
        (tmp_path / "perf.data").write_bytes(data)
        return Recording(tmp_path / "perf.data")
    return write


def samples(report):
    return {event["name"]: event["samples"] for event in report["events"] if event["samples"]}


def through_pipe(data, *arguments, **options):
    return dwell(*arguments, "-i", "-", input=data, encoding=None, **options)


def user_frames(stacks):
    """Sums by thread and the offsets in the program, from the root."""
    sums = {}
    for stack, weight in stacks.items():
        key = (stack[0], *(int(frame[4:], 16) for frame in stack if frame.startswith("app+")))
        sums[key] = sums.get(key, 0) + weight
    return sums


def states_ms(recording, tid):
    thread, = (thread for thread in recording.report()["threads"] if thread["tid"] == tid)
    return tuple(thread[f"{state}_ns"] / MS for state in ("running", "runnable", "blocked", "lost"))


def told(recording, status=0):
    done = dwell("report", "-i", recording.path, status=status)
    return " ".join((done.stdout + done.stderr).split())


@pytest.mark.parametrize("row", perf.public_files() or [None], ids=lambda row: row and row["file"])
def test_public_files_give_their_sample_counts(row):
    if not row:
        pytest.skip(f"no public perf.data files in {perf.PUBLIC}; set DWELL_PERF_DATA")
    path = perf.PUBLIC / row["file"]
    report = Recording(path).report("--no-inline")
    assert report["backend"] == "perf.data"
    assert sum(event["samples"] for event in report["events"]) == int(row["sample_records"])
    piped = through_pipe(path.read_bytes(), "report", "--json", "--no-inline")
    assert json.loads(piped.stdout)["events"] == report["events"]


@BOTH_FORMS
@pytest.mark.parametrize("size", [64, 72, 96, 128, 136, 512])
def test_attrs_of_every_size(save, form, size):
    events = [Event(size=size), Event("page-faults", id=2, config=2, size=size)]
    records = [events[n % 3 == 0].sample(n + 1, 7) for n in range(9)]
    assert samples(save(form(events, records)).report()) == {"cpu-clock": 6, "page-faults": 3}


@BOTH_FORMS
@pytest.mark.parametrize("newer", [False, True])
def test_records_straddle_compressed_ones(save, form, newer):
    inner = b"".join(START + [CLOCK.sample(n + 1, 7, (USER, 0x100 + n % 2), period=1) for n in range(5000)])
    stacks = save(form([CLOCK], [compressed(inner, newer, piece=997)])).folded()
    assert user_frames(stacks) == {("app", 0x100): 2500, ("app", 0x101): 2500}


@pytest.mark.parametrize("rounds", [[], [ROUND]])
def test_a_sample_written_before_its_mapping_is_ordered_after_it(save, rounds):
    first_cpu = [CLOCK.sample(5, 7, (USER, 0x10), period=1), CLOCK.sample(30, 7, (USER, 0x20), period=1)]
    second_cpu = [CLOCK.comm(10, 7, "new", is_exec=True), CLOCK.mmap(20, 7, "/missing/new")]
    stacks = save(file_form([CLOCK], START + first_cpu + rounds + second_cpu + rounds)).folded()
    assert {(stack[0], stack[-1]) for stack in stacks} == {("app", "app+0x10"), ("new", "new+0x20")}


@BOTH_FORMS
def test_a_cut_file_gives_what_it_holds(save, form):
    records = [CLOCK.sample(n + 1, 7) for n in range(10)]
    data = form([CLOCK], records)
    recording = save(data[:data.index(records[6]) + 11])
    assert samples(recording.report()) == {"cpu-clock": 6}
    assert "incomplete" in told(recording)


def test_a_file_that_perf_never_finished(save):
    records = [CLOCK.sample(n + 1, 7) for n in range(10)]
    data = bytearray(file_form([CLOCK], records))
    data[48:56] = bytes(8)
    recording = save(data[:data.index(records[-1]) + len(records[-1])])
    assert samples(recording.report()) == {"cpu-clock": 10}
    assert "stopped before it could finish" in told(recording)


@BOTH_FORMS
def test_unknown_and_damaged_records_are_skipped_and_counted(save, form):
    records = [
        record(50, words(1)),
        CLOCK.sample(1, 7),
        record(200),
        record(9, words(1, 2)),
        CLOCK.sample(2, 7)
    ]
    recording = save(form([CLOCK], records, {77: words(1)}))
    assert samples(recording.report()) == {"cpu-clock": 2}
    for note in ("records of unknown kinds that were skipped: 2",
                 "sections of unknown kinds that were skipped: 1", "damaged records that were skipped: 1"):
        assert note in told(recording)


@pytest.mark.parametrize("data, cause", [
    (b"2ELIFREP" + bytes(96), "big-endian"), (b"PERFFILE" + bytes(96), "before Linux 3.4"),
    (b"PERFILE2", "cut short"), (b"PERFILE2" + words(16), "no events"),
    (b"PERFILE2" + words(104, 0, 0, 104) + bytes(64), "damaged"),
    (file_form([CLOCK], START, {24: words(1)}), "give their directory"),
])
def test_unreadable_files_are_explained(save, data, cause):
    assert cause in dwell("report", "-i", save(data).path, status=1).stderr


def test_a_compression_bomb_is_cut_off(save):
    recording = save(pipe_form([Event(fields=0)], [perf.squeezed(record(9) * 1_000_000)]))
    assert "more records than perf could have written" in told(recording)
    recording = save(pipe_form([CLOCK], [perf.squeezed(record(67, bytes(65000)) * 1000)]))
    assert "more bytes than perf could have written" in told(recording, status=1)


def test_a_directory_of_parts_is_merged(tmp_path):
    (tmp_path / "data").write_bytes(file_form([CLOCK], START, {24: words(1)}))
    (tmp_path / "data.0").write_bytes(CLOCK.sample(10, 7, period=1) + CLOCK.sample(30, 7, period=1))
    (tmp_path / "data.1").write_bytes(b"")
    (tmp_path / "data.2").write_bytes(compressed(CLOCK.comm(20, 7, "renamed")))
    assert user_frames(Recording(tmp_path).folded()) == {("app", 0x1000): 1, ("renamed", 0x1000): 1}


def test_kernel_names_come_from_a_kcore_directory(tmp_path):
    text = IN_KERNEL - 0x10
    kernel = CLOCK.other(1,
                         words(2**32 - 1, text, 0x1000, text) + perf.padded("[kernel.kallsyms]_text"), 0, 0,
                         misc=1)
    (tmp_path / "data").write_bytes(file_form([CLOCK], [kernel, CLOCK.sample(1, 7, (KERNEL, IN_KERNEL))]))
    (tmp_path / "kcore_dir").mkdir()
    (tmp_path / "kcore_dir" / "kallsyms").write_text(
        f"{text:x} T _text\n{text + 8:x} T saved_name\n{text + 0x100:x} T _etext\n")
    assert [stack[-1] for stack in Recording(tmp_path).folded()] == ["saved_name_[k]"]


def test_kernel_names_come_from_perfs_cache_of_another_boot(tmp_path, save, monkeypatch):
    text, cached_text, build_id = IN_KERNEL - 0x10, 0xffffffff9a000000, bytes(range(1, 21))
    kernel = CLOCK.other(1, words(2**32 - 1, text, 0x10000, text) + perf.padded("[kernel.kallsyms]_text"), 0, 0, misc=1)
    identity = record(0, struct.pack("<i24s", -1, build_id) + perf.padded("[kernel.kallsyms]")[:24] + bytes(4), misc=1)
    entry = tmp_path / ".build-id" / build_id.hex()[:2] / build_id.hex()[2:]
    entry.mkdir(parents=True)
    (entry / "kallsyms").write_text(f"{cached_text:x} T _text\n{cached_text + 8:x} T cached_name\n"
                                    f"{cached_text + 0x100:x} T _etext\n{cached_text + 0x2000:x} t moved\t[module]\n")
    monkeypatch.setenv("PERF_BUILDID_DIR", str(tmp_path))
    samples = [CLOCK.sample(1, 7, (KERNEL, IN_KERNEL)), CLOCK.sample(2, 7, (KERNEL, IN_KERNEL + 0x2000))]
    leaves = {stack[-1] for stack in save(file_form([CLOCK], [kernel, *samples], {2: identity})).folded()}

    assert len(leaves) == 2 and "cached_name_[k]" in leaves and "moved_[k]" not in leaves


def test_a_groups_members_are_weighed_by_the_values_that_its_leader_reads(save):
    group = {"fields": perf.USUAL | perf.READ, "read_format": 0b1101}
    leader, member = Event(**group), Event("page-faults", id=2, config=2, period=0, **group)
    readings = [(0x10, 100, 5), (0x20, 250, 5), (0x10, 300, 12)]
    recording = save(
        file_form([leader, member], START + [
            leader.sample(clock, 7, (USER, ip), values=(2, 999, clock, 1, faults, 2))
            for ip, clock, faults in readings
        ]))
    assert samples(recording.report()) == {"cpu-clock": 3}
    assert user_frames(recording.folded()) == {("app", 0x10): 150, ("app", 0x20): 150}
    assert user_frames(recording.folded("--event", "page-faults")) == {("app", 0x10): 12}


def test_lbr_call_stacks(save):
    cycles = Event("cycles", kind=0, fields=perf.USUAL | perf.BRANCH_STACK, branch_type=1 << 11)
    calls = [(0x250, 0x300), (0x150, 0x200)]
    stacks = save(file_form([cycles], START + [
        cycles.sample(1, 7, (USER, 0x310), branches=calls, period=1),
        cycles.sample(2, 7, (KERNEL, IN_KERNEL, USER, 0x320, 0xbad), branches=calls, period=2)])).folded()
    assert user_frames(stacks) == {("app", 0x150, 0x250, 0x310): 1, ("app", 0x150, 0x250, 0x320): 2}
    assert all(stack[1] == "[truncated]" for stack in stacks)


def test_deferred_stacks_join_across_events_cpus_and_threads(save):
    faults, dummy = Event("page-faults", id=2, config=2), Event("dummy", id=3, config=9)

    def sample(event, time, tid, cookie, period, cpu=0):
        return event.sample(time, tid, (KERNEL, IN_KERNEL, DEFERRED, cookie), cpu, period)

    marker_like = USER
    recording = save(
        file_form(
            [CLOCK, faults, dummy],
            START + [
                CLOCK.comm(0, 8, "other"),
                CLOCK.mmap(0, 8, "/missing/app"),
                sample(CLOCK, 10, 7, 5, 1),
                sample(faults, 11, 7, 5, 2),
                sample(CLOCK, 12, 8, 5, 4),
                sample(CLOCK, 21, 7, 5, 8),  # After its record.
                sample(CLOCK, 30, 7, 6, 16),
                sample(CLOCK, 31, 7, marker_like, 32),  # The first never gets a record.
                CLOCK.sample(50, 7, (USER, 0x50), period=64),
                sample(CLOCK, 60, 8, 9, 128),
                ROUND,
                dummy.deferred(20, 7, 5, (0x10, 0x21), cpu=1),
                dummy.deferred(22, 8, 5, (0x30,), cpu=1),
                dummy.deferred(40, 7, marker_like, (0x40,), cpu=1),
                dummy.deferred(61, 8, 9, (0xbad,), misc=1 << 14)
            ]))
    assert samples(recording.report()) == {"cpu-clock": 7, "page-faults": 1}
    assert user_frames(recording.folded()) == {
        ("app", 0x20, 0x10): 9,
        ("other", 0x30): 4,
        ("app",): 16,
        ("app", 0x40): 32,
        ("app", 0x50): 64,
        ("other",): 128
    }
    assert user_frames(recording.folded("--event", "page-faults")) == {("app", 0x20, 0x10): 2}


def test_random_deferred_samples_all_get_their_own_stack(save):
    chance, cpus, expected = random.Random(6), [[], [], []], {}
    for cookie in range(1, 500):
        time, tid, address = 100 * cookie, chance.choice((7, 8, 9)), chance.randrange(1, 9)
        for offset in range(chance.randrange(1, 4)):
            cpu = chance.randrange(3)
            cpus[cpu].append(
                CLOCK.sample(time + offset, tid, (KERNEL, IN_KERNEL, DEFERRED, cookie), cpu, 1, pid=7))
            expected["app", address] = expected.get(("app", address), 0) + 1
        cpus[chance.randrange(3)].append(CLOCK.other(22, words(cookie, 1, address), time + 5, tid, pid=7))
    names = [CLOCK.comm(0, tid, "app", pid=7) for tid in (8, 9)]
    assert user_frames(save(file_form([CLOCK], START + names + sum(cpus, []))).folded()) == expected


FORMATS = {
    1:
    perf.tracing_data({
        300: ("sched_switch", ("common_flags", "common_pid", "prev_state", "next_pid")),
        301: ("sched_waking", ("common_flags", "common_pid", "pid"))
    })
}
SWITCH = Event("sched:sched_switch", 2, 2, 300, 1, perf.USUAL | perf.RAW)
WAKING = Event("sched:sched_waking", 3, 2, 301, 1, perf.USUAL | perf.RAW)


def sched_switch(ms, tid, state, next_tid, address=0x1000):
    return SWITCH.sample(ms * MS, tid, (USER, address), period=1,
                         raw=struct.pack("<4I", 0, tid, state, next_tid))


def sched_waking(ms, tid, woken):
    return WAKING.sample(ms * MS, tid, period=1, raw=struct.pack("<3I", 0, tid, woken))


@BOTH_FORMS
def test_switch_records_give_wall_time(save, form):
    clock = Event(flags=perf.CONTEXT_SWITCH)
    recording = save(
        form([clock, SWITCH, WAKING], [
            clock.comm(100 * MS, 7, "app", is_exec=True),
            clock.mmap(100 * MS, 7, "/missing/app"),
            clock.sample(101 * MS, 7, (USER, 0x10)),
            clock.sample(102 * MS, 7, (USER, 0x10)),
            sched_switch(102, 7, 1, 0, 0x20),
            clock.switch(102 * MS, 7, "block"),
            sched_waking(122, 8, 7),
            clock.switch(125 * MS, 7, "run"),
            clock.switch(126 * MS, 7, "preempt"),
            clock.switch(130 * MS, 7, "run"),
            clock.exit(131 * MS, 7)
        ], FORMATS))
    assert states_ms(recording, 7) == (4, 7, 20, 0)
    assert user_frames(recording.folded("--state", "blocked", "--tid", "7")) == {("app", 0x20): 20000}


@BOTH_FORMS
def test_sched_switch_on_whole_cpus_gives_wall_time(save, form):
    recording = save(
        form([SWITCH, WAKING], [
            SWITCH.comm(0, 7, "app"),
            SWITCH.comm(0, 8, "other"),
            sched_switch(100, 0, 0, 7),
            sched_switch(103, 7, 1, 8),
            sched_waking(110, 8, 7),
            sched_switch(112, 8, 0x100, 7),
            SWITCH.exit(115 * MS, 7),
            sched_switch(115, 7, 32, 8),
            sched_switch(120, 8, 1, 0)
        ], FORMATS))
    assert states_ms(recording, 7) == (6, 2, 7, 0)
    assert states_ms(recording, 8) == (14, 3, 0, 0)


def test_lost_switches_make_lost_time(save):
    clock = Event(flags=perf.CONTEXT_SWITCH)
    recording = save(
        file_form([clock], [
            clock.comm(100 * MS, 7, "app", is_exec=True),
            clock.switch(102 * MS, 7, "block"),
            clock.lost(140 * MS, 7, 12),
            clock.switch(140 * MS, 7, "run"),
            clock.exit(141 * MS, 7),
            clock.other(13, words(12), 0, 0)
        ]))
    assert states_ms(recording, 7) == (3, 0, 0, 38)
    assert recording.report()["lost_records"] == 12


@BOTH_FORMS
@pytest.mark.parametrize("fields", [perf.USUAL, perf.USUAL ^ perf.CPU], ids=["cpu", "no-cpu"])
def test_a_loss_precedes_the_record_that_ends_it_in_spite_of_their_times(save, form, fields):
    clock = Event(flags=perf.CONTEXT_SWITCH, fields=fields)
    recording = save(
        form([clock], [
            clock.comm(100 * MS, 7, "app", is_exec=True),
            clock.sample(102 * MS, 7),
            ROUND,
            clock.lost(800 * MS, 7, 12),
            clock.switch(800 * MS - 500, 7, "block"),
            clock.switch(803 * MS, 7, "run"),
            clock.exit(804 * MS, 7),
        ]))
    assert states_ms(recording, 7) == (3, 0, 3, 698)


def test_a_thread_that_arrives_twice_did_not_run_through_the_loss(save):
    clock = Event(flags=perf.CONTEXT_SWITCH)
    recording = save(
        file_form([clock], [
            clock.switch(100 * MS, 7, "run"),
            clock.sample(102 * MS, 7),
            clock.switch(400 * MS, 7, "run", cpu=1),
            clock.exit(401 * MS, 7),
        ]))
    assert states_ms(recording, 7) == (3, 0, 0, 298)


def test_without_cpus_a_loss_reaches_back_to_each_threads_last_record(save):
    clock = Event(flags=perf.CONTEXT_SWITCH, fields=perf.USUAL ^ perf.CPU)
    recording = save(
        file_form([clock], [
            clock.comm(100 * MS, 7, "app", is_exec=True),
            clock.sample(102 * MS, 7),
            clock.comm(100 * MS, 8, "other", is_exec=True),
            *(clock.sample(ms * MS, 8) for ms in range(101, 800)),  # In a buffer that did not overflow.
            ROUND,
            clock.lost(800 * MS, 7, 12),
            clock.switch(800 * MS, 7, "run"),
            clock.exit(801 * MS, 7),
            clock.sample(801 * MS, 8),
            clock.exit(802 * MS, 8),
        ]))
    assert states_ms(recording, 7) == (3, 0, 0, 698)
    assert states_ms(recording, 8) == (700, 0, 0, 2)


@pytest.mark.parametrize("in_raw_data", [False, True])
def test_off_cpu_samples_give_wall_time(save, in_raw_data):
    off_cpu = Event("offcpu-time", 2, 1, 10, 1,
                    perf.USUAL ^ (perf.CALLCHAIN | perf.RAW if in_raw_data else 0))

    def sleep(time, ms, address):
        if in_raw_data:
            return off_cpu.sample(time, 0, period=1, raw=words(7 | 7 << 32, ms * MS, 2, USER, address, 0))
        return off_cpu.sample(time, 7, (USER, address), period=ms * MS)

    recording = save(
        file_form([CLOCK, off_cpu], [
            CLOCK.comm(100 * MS, 7, "app", is_exec=True),
            CLOCK.mmap(100 * MS, 7, "/missing/app"),
            CLOCK.sample(101 * MS, 7, (USER, 0x10)),
            CLOCK.sample(102 * MS, 7, (USER, 0x10)),
            sleep(150 * MS, 40, 0x20),
            CLOCK.exit(200 * MS, 7),
            sleep(2**64 - 2**32, 55, 0x30)
        ]))
    assert states_ms(recording, 7) == (2, 0, 95, 3)
    assert user_frames(recording.folded("--state", "running,blocked")) == {
        ("app", 0x10): 2000, ("app", 0x20): 40000, ("app", 0x30): 55000}


def test_samples_are_added_up_only_where_their_times_do_not_matter(save, tmp_path):
    records = [CLOCK.sample((n + 1) * MS, 7 + n % 2, (USER, n % 5 + 1), period=n + 1) for n in range(1000)]
    original = save(file_form([CLOCK], START + records))
    dwell("import", cwd=tmp_path)
    imported = Recording(tmp_path / "dwell.data")
    assert original.report() == imported.report()
    assert sum(original.folded().values()) == sum(range(1001))
    assert sum(original.folded("--time", "0.0995,0.1995").values()) == sum(range(101, 201))
    assert original.read("script").count("cpu-clock") == 1000


def test_import_keeps_everything(save, tmp_path):
    original = save(
        file_form([CLOCK], START + [CLOCK.sample(n + 1, 7, (USER, n % 5 + 1, 0x99)) for n in range(50)]))
    assert "50 samples" in dwell("import", cwd=tmp_path).stderr
    imported = Recording(tmp_path / "dwell.data")
    assert imported.folded() == original.folded()
    assert imported.read("script") == original.read("script")
    assert imported.report()["events"] == original.report()["events"]


def test_a_failed_import_leaves_the_old_output(save, tmp_path):
    (tmp_path / "dwell.data").write_text("precious")
    for data in (b"not a perf.data", b"PERFILE2" + words(16)):
        dwell("import", "-i", save(data).path, cwd=tmp_path, status=1)
        assert (tmp_path / "dwell.data").read_text() == "precious"
