"""Writes perf.data files from scripted records, and finds the public ones."""
import csv
import ctypes
import os
import struct
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PUBLIC = Path(os.environ.get("DWELL_PERF_DATA", ROOT.parent / "shared" / "perf-data"))

IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW, BRANCH_STACK = (1 << n
                                                                                       for n in range(12))
IDENTIFIER = 1 << 16
USUAL = IDENTIFIER | IP | TID | TIME | CPU | PERIOD | CALLCHAIN
SAMPLE_ID_ALL, CONTEXT_SWITCH, WRITE_BACKWARD = 1 << 18, 1 << 26, 1 << 27
KERNEL, USER, DEFERRED = (2**64 - n for n in (128, 512, 640))
MS = 1_000_000


def public_files():
    """The rows of the public collection's expected.tsv; none where it is absent."""
    if not (PUBLIC / "expected.tsv").exists():
        return []
    with open(PUBLIC / "expected.tsv") as table:
        return list(csv.DictReader(table, delimiter="\t"))


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def padded(text):
    data = text.encode() + b"\0"
    return data + bytes(-len(data) % 8)


def string(text):
    return struct.pack("<I", len(padded(text))) + padded(text)


def record(kind, body=b"", misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


ROUND = record(68)


def compressed(data, newer=False, piece=100):
    """Records that hold `data` as one zstd frame of raw blocks, cut without regard to what is in it."""
    blocks = (data[at:at + 1000] for at in range(0, len(data), 1000))
    frame = b"\x28\xb5\x2f\xfd\x00\x58" + b"".join((len(b) << 3).to_bytes(3, "little") + b for b in blocks)
    pieces = (frame[at:at + piece] for at in range(0, len(frame), piece))
    return b"".join(
        record(83,
               words(len(p)) + p + bytes(-len(p) % 8)) if newer else record(81, p) for p in pieces)


class Event:
    """An event, which makes the records that the kernel would write for it."""

    def __init__(self, name="cpu-clock", id=1, kind=1, config=0, period=MS, fields=USUAL, flags=0,
                 read_format=0, branch_type=0, size=128):
        self.name, self.id, self.fields = name, id, fields
        attr = struct.pack("<IIQQQQQ24xQ", kind, size, config, period, fields, read_format,
                           flags | SAMPLE_ID_ALL, branch_type)
        self.attr = attr.ljust(size, b"\0")[:size]

    def cpu_field(self, cpu):
        return (cpu,) if self.fields & CPU else ()

    def sample(self, time, tid, chain=(USER, 0x1000), cpu=0, period=MS, values=(), raw=None, branches=None,
               pid=None):
        body = words(self.id, next((ip for ip in chain if ip < DEFERRED), 0), (pid or tid) | tid << 32, time,
                     *self.cpu_field(cpu), period, *values)
        if self.fields & CALLCHAIN:
            body += words(len(chain), *chain)
        if raw is not None:
            raw += bytes(-(len(raw) + 4) % 8)
            body += struct.pack("<I", len(raw)) + raw
        if branches is not None:
            body += words(len(branches),
                          *(word for source, target in branches for word in (source, target, 0)))
        return record(9, body, 1 if chain and chain[0] == KERNEL else 2)

    def other(self, kind, body, time, tid, cpu=0, misc=0, pid=None):
        return record(kind, body + words((pid or tid) | tid << 32, time, *self.cpu_field(cpu), self.id), misc)

    def comm(self, time, tid, name, is_exec=False, pid=None):
        return self.other(3,
                          words((pid or tid) | tid << 32) + padded(name), time, tid, misc=is_exec << 13,
                          pid=pid)

    def mmap(self, time, pid, path, start=0, size=1 << 20, offset=0):
        return self.other(1, words(pid | pid << 32, start, size, offset) + padded(path), time, pid, misc=2)

    def fork(self, time, tid, parent, pid=None):
        return self.other(7, struct.pack("<4IQ", pid or tid, parent, tid, parent, time), time, tid, pid=pid)

    def exit(self, time, tid):
        return self.other(4, struct.pack("<4IQ", tid, 1, tid, 1, time), time, tid)

    def switch(self, time, tid, to, cpu=0):
        return self.other(14, b"", time, tid, cpu, misc={"run": 0, "block": 1 << 13, "preempt": 3 << 13}[to])

    def lost(self, time, tid, count):
        return self.other(2, words(self.id, count), time, tid)

    def deferred(self, time, tid, cookie, chain, cpu=0, misc=0):
        return self.other(22, words(cookie, len(chain), *chain), time, tid, cpu, misc)


def tracing_data(formats):
    """`formats` maps an ID to the name and the four-byte fields of a scheduler tracepoint."""
    data = b"\x17\x08\x44tracing0.6\0\0\x08" + struct.pack("<I", 4096)
    data += b"header_page\0" + words(0) + b"header_event\0" + words(0) + struct.pack("<II", 0, 1)
    data += b"sched\0" + struct.pack("<I", len(formats))
    for id, (name, fields) in formats.items():
        text = f"name: {name}\nID: {id}\nformat:\n" + "".join(
            f"\tfield:int {field};\toffset:{4 * n};\tsize:4;\tsigned:1;\n" for n, field in enumerate(fields))
        data += words(len(text)) + text.encode()
    return data


def event_names(events):
    return struct.pack("<II", len(events), len(events[0].attr)) + b"".join(
        event.attr + struct.pack("<I", 1) + string(event.name) + words(event.id) for event in events)


def file_form(events, records, features=None):
    features = dict(sorted({12: event_names(events), **(features or {})}.items()))
    data = b"".join(records)
    ids = words(*(event.id for event in events))
    attrs = b"".join(event.attr + words(104 + 8 * n, 8) for n, event in enumerate(events))
    data_at = 104 + len(ids) + len(attrs)
    table, at = b"", data_at + len(data) + 16 * len(features)
    for section in features.values():
        table += words(at, len(section))
        at += len(section)
    header = words(104, len(events[0].attr) + 16, 104 + len(ids), len(attrs), data_at, len(data), 0, 0)
    bits = sum(1 << feature for feature in features).to_bytes(32, "little")
    return b"PERFILE2" + header + bits + ids + attrs + data + table + b"".join(features.values())


def pipe_form(events, records, features=None):
    start = [record(64, event.attr + words(event.id)) for event in events]
    for feature, section in {12: event_names(events), **(features or {})}.items():
        start.append(record(66, words(len(section))) + section if feature == 1 else
                     record(80, words(feature) + section))
    return b"PERFILE2" + words(16) + b"".join([*start, *records])


def squeezed(data):
    """Records that hold `data` as zstd compresses it."""
    frame = ctypes.create_string_buffer(len(data) + 1000)
    size = ctypes.CDLL("libzstd.so.1").ZSTD_compress(frame, len(frame), data, len(data), 3)
    return b"".join(record(81, frame[at:min(at + 60000, size)]) for at in range(0, size, 60000))
