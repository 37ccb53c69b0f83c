"""The Perfetto export, decoded by protoc's own code and checked against the rules of Perfetto's importer."""
import collections
import importlib.util
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import dwell
from stories import HOSTILE_NAMES, MS, SERVER, hostile_story, is_safe, sketch

START_NS = 5_000_000_000
Slice = collections.namedtuple("Slice", "track name category start end stack notes")


@pytest.fixture(scope="module")
def schema(tmp_path_factory):
    pytest.importorskip("google.protobuf", reason="it needs python3-protobuf")
    if not shutil.which("protoc"):
        pytest.skip("it needs protobuf-compiler")
    folder = tmp_path_factory.mktemp("schema")
    subprocess.run(["protoc", f"--python_out={folder}", "perfetto.proto"], cwd=Path(__file__).parent,
                   check=True)
    spec = importlib.util.spec_from_file_location("perfetto_pb2", folder / "perfetto_pb2.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class Trace:
    """Everything must be described before it is used, and a track's slices must not overlap."""

    def __init__(self, schema, recording, *options):
        content = dwell("export", "--format", "perfetto", "-i", recording.path, *options,
                        encoding=None).stdout
        trace = schema.Trace.FromString(content)
        trace.DiscardUnknownFields()
        assert trace.ByteSize() == len(content)
        assert [packet.sequence_flags for packet in trace.packet] == [1] + [2] * (len(trace.packet) - 1)
        self.tracks, self.tables, self.open, self.ends = {}, collections.defaultdict(dict), {}, {}
        self.slices, self.samples, self.flows = [], [], collections.defaultdict(list)
        for packet in trace.packet:
            assert packet.trusted_packet_sequence_id == 1
            for field, entries in packet.interned_data.ListFields():
                for entry in entries:
                    assert entry.iid and self.tables[field.name].setdefault(entry.iid, entry) is entry
            if packet.HasField("track_descriptor"):
                assert self.tracks.setdefault(packet.track_descriptor.uuid, packet.track_descriptor).uuid
            elif packet.HasField("perf_sample"):
                self.samples.append((packet.perf_sample.tid, self.stack(packet.perf_sample.callstack_iid)))
            elif packet.HasField("track_event"):
                self.add_event(packet.track_event, packet.timestamp - START_NS)
        assert not self.open

    def stack(self, iid):
        frames = [self.tables["frames"][each]
                  for each in self.tables["callstacks"][iid].frame_ids] if iid else []
        for frame in frames:
            path, = self.tables["mappings"][frame.mapping_id].path_string_ids
            assert self.tables["mapping_paths"][path].str
        return tuple(self.tables["function_names"][frame.function_name_id].str.decode() for frame in frames)

    def add_event(self, event, time):
        track = self.tracks[event.track_uuid]
        owner = track.thread.tid or (self.tracks[track.parent_uuid].thread.tid, track.name)
        if track.name == "requests":  # Tracks of one name are shown as one, and may overlap.
            owner += (track.uuid,)
        if event.type == event.TYPE_SLICE_BEGIN:
            assert owner not in self.open and time >= self.ends.get(owner, 0)
            notes = {note.name: note.string_value for note in event.debug_annotations}
            self.open[owner] = Slice(owner, event.name, *event.categories, time, None,
                                     self.stack(event.callstack_iid), notes)
        elif event.type == event.TYPE_SLICE_END:
            self.slices.append(self.open.pop(owner)._replace(end=time))
            self.ends[owner] = time
        else:
            flow, = *event.flow_ids, *event.terminating_flow_ids
            self.flows[flow].append((owner, time, bool(event.flow_ids), self.stack(event.callstack_iid)))

    def check_totals(self, recording):
        for thread in recording.report()["threads"]:
            for state in ("running", "runnable", "blocked", "lost"):
                assert thread[f"{state}_ns"] == sum(each.end - each.start for each in self.slices
                                                    if (each.track, each.category) == (thread["tid"], state))


def test_it_has_states_samples_calls_and_flows(schema, folder):
    recording = sketch(folder, SERVER)
    trace = Trace(schema, recording)
    trace.check_totals(recording)
    assert {(track.thread.pid, track.thread.tid, track.thread.thread_name) for track in trace.tracks.values()
            if track.thread.tid} == {(1, 1, "server"), (1, 2, "writer"), (1, 3, "spare")}
    assert Slice(1, "lock", "blocked", 20 * MS, 70 * MS,
                 ("main", "serve", "pthread_mutex_lock", "futex_wait"),
                 {"syscall": "futex", "woken by": "writer"}) in trace.slices
    assert Slice((2, "system calls"), "fdatasync", "system call", 24 * MS, 66 * MS,
                 ("start", "save", "fdatasync"),
                 {"arguments": "3</data/log>", "result": "0"}) in trace.slices
    assert trace.samples.count((1, ("main", "serve", "parse", "skip"))) == 20
    assert list(trace.flows.values()) == [[(2, 70 * MS, True, ("start", "save", "unlock")),
                                           (1, 70 * MS, False, ())]]


def test_requests_that_overlap_have_tracks_of_their_own(schema, folder):
    story = "1 thread a\n1 run 0 30 main\n1 request 0 20 :80\n1 request 10 30 :80\n1 request 20 25 :443\n"
    requests = [each for each in Trace(schema, sketch(folder, story)).slices if each.category == "request"]
    assert [(each.name, each.start / MS, each.end / MS) for each in requests] == [
        (":80", 0, 20), (":80", 10, 30), (":443", 20, 25)]
    assert requests[0].track == requests[2].track != requests[1].track


def test_overlapping_spans_are_laid_out_around_exact_waits(schema, folder):
    generator, story, waits, now = random.Random(7), "1 thread a\n", [], 0
    for _ in range(100):
        before, wait, after = (generator.randint(1, 9) for _ in range(3))
        end = now + before + wait + after
        story += (f"1 run {now} {end} main weight={before}\n1 short {now} {end} main weight={after}\n"
                  f"1 wait {now + before} {now + before + wait} main;rest\n")
        waits.append(((now + before) * MS, (now + before + wait) * MS))
        now = end
    recording = sketch(folder, story)
    trace = Trace(schema, recording)
    trace.check_totals(recording)
    assert [(each.start, each.end) for each in trace.slices if "rest" in each.stack] == waits


def test_hostile_names_stay_text(schema, folder):
    trace = Trace(schema, sketch(folder, hostile_story()))
    names = {each.stack[-1] for each in trace.slices}
    assert len(names) == len(HOSTILE_NAMES) and all(is_safe(name) and "\n" not in name for name in names)
    assert names == {track.thread.thread_name for track in trace.tracks.values() if track.thread.tid}


def test_blame_goes_on_the_track_of_the_thread_that_waited(schema, folder):
    recording = sketch(folder, SERVER)
    states = [each for each in Trace(schema, recording, "--view", "blame").slices if each.category != "system call"]
    assert Slice(1, "disk", "blocked", 25 * MS, 65 * MS, ("start", "save", "fdatasync", "io_schedule", "[disk]"),
                 {"syscall": "fdatasync", "woken by": "disk", "waiting for": "writer"}) in states
    assert sum(each.end - each.start for each in states) == 1000 * sum(recording.folded("--view", "blame").values())
