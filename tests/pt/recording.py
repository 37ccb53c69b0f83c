"""Replays a stepped program on imaginary processors, into the perf.data that perf record would write."""
import platform
import struct
from dataclasses import dataclass

import perf_file
from perf_file import padded, record, words
from pt import processor
from pt.processor import FUP, TIP, TIP_PGE, Processor

PMU_TYPE, TRACE_ID, FIRST_SAMPLED_ID = 8, 1, 2
BRANCH_BITS, TSC_BIT, NO_COMPRESSION_BIT, MTC_BIT, MTC_PERIOD_BITS = 0x2001, 0x400, 0x800, 0x200, 0x3C000
EXCLUDE_KERNEL, AUX_FIELD = 1 << 5, 1 << 20
OS_RELEASE = 4
COMM, EXIT, FORK, SAMPLE, MMAP2, AUX, ITRACE_START, SWITCH = 3, 4, 7, 9, 10, 11, 12, 14
ID_INDEX, AUXTRACE_INFO, AUXTRACE = 69, 70, 71
BRANCH_NS, KERNEL_NS, START_NS = 5, 700, 10**9


@dataclass(frozen=True)
class Style:
    cpus: int = 0  # With none, each thread has its own trace.
    timing: str | None = "tsc"
    window_bytes: int = 0  # With none, the trace is a full one.
    sample_every: int = 3  # Of the log's points.
    defers: bool = False
    samples_syscalls: bool = False
    kernel: object = None  # A kernel.Kernel, if it is traced.
    damage: tuple = ()  # Each is "overflow", "lost" or "garbage", and the share of the points before it.
    psb_bytes: int = 512
    piece_bytes: int = 1 << 30


@dataclass(frozen=True)
class Sample:
    tid: int
    time_ns: int
    stack: tuple  # From the leaf: addresses in the kernel, or (path, file offset).


class Recorder:
    def __init__(self, style):
        self.style, self.now = style, START_NS
        self.records, self.samples, self.traces, self.cuts = [], [], {}, {}
        self.pids, self.maps, self.started = {}, {}, set()
        self.tid, self.cpu, self.switches = None, 0, 0
        self.points, self.damage_at, self.damage_since = 0, {}, None
        fields = perf_file.IDENTIFIER | perf_file.IP | perf_file.TID | perf_file.TIME | perf_file.CPU
        timing = {"mtc": TSC_BIT | MTC_BIT | processor.MTC_SHIFT << 14, "tsc": TSC_BIT, None: 0}[style.timing]
        flags = (0 if style.kernel else EXCLUDE_KERNEL) | (perf_file.CONTEXT_SWITCH if style.cpus else 0)
        self.tracer = perf_file.Event("intel_pt", TRACE_ID, PMU_TYPE, BRANCH_BITS | timing, 1, fields, flags)
        self.sampled_fields = fields | perf_file.PERIOD | (AUX_FIELD if style.window_bytes else 0)

    @property
    def key(self):
        return self.cpu if self.style.cpus else self.tid

    @property
    def sampled_id(self):
        """perf finds a window's trace by its sample's ID."""
        return FIRST_SAMPLED_ID + (list(self.traces).index(self.key) if self.style.window_bytes else 0)

    @property
    def trace(self):
        if self.key not in self.traces:
            self.traces[self.key] = Processor(self.style.timing, self.style.defers, self.style.psb_bytes)
            self.traces[self.key].synchronise(self.now)
        return self.traces[self.key]

    def pass_time(self, ns):
        self.now += ns
        self.trace.tick(self.now)

    def note(self, kind, body, misc=0):
        self.now += 1
        pid = self.pids[self.tid]
        self.records.append(self.tracer.other(kind, body, self.now, self.tid, self.cpu, misc, pid))

    def locate(self, address):
        if address >> 63:
            return address
        return next((path, address - start + offset) for start, size, offset, path in
                    reversed(self.maps[self.pids[self.tid]]) if start <= address < start + size)

    def take_sample(self, *stack):
        self.pass_time(KERNEL_NS)
        body = words(self.sampled_id, stack[0], self.pids[self.tid] | self.tid << 32, self.now, self.cpu, 1)
        if self.style.window_bytes:
            self.trace.flush()
            window = bytes(self.trace.data[-self.style.window_bytes:]).rjust(self.style.window_bytes, b"\0")
            body += words(len(window)) + window
        self.records.append(record(SAMPLE, body, 1 if stack[0] >> 63 else 2))
        self.samples.append(Sample(self.tid, self.now, tuple(map(self.locate, stack))))

    def switch_to(self, tid):
        if self.tid in self.pids:
            if self.style.kernel:
                self.style.kernel.switch_out(self)
            if self.style.cpus:
                self.note(SWITCH, b"", 1 << 13)
            if self.style.kernel:
                self.style.kernel.stop_tracing(self)
        self.now += KERNEL_NS
        self.switches += 1
        self.tid, self.cpu = tid, self.switches // 2 % max(self.style.cpus, 1)
        self.pids.setdefault(tid, tid)
        self.trace.stamp(self.now)
        if (tid, self.key) not in self.started:
            self.started.add((tid, self.key))
            self.note(ITRACE_START, words(self.pids[tid] | tid << 32))
        if self.style.cpus:
            self.note(SWITCH, b"")
        if self.style.kernel:
            self.style.kernel.switch_in(self)

    def on_fault(self, address):
        self.trace.write_address(FUP, address)
        if self.style.kernel:
            self.style.kernel.enter(self)
        else:
            self.trace.pause()
        self.pass_time(KERNEL_NS)

    def on_syscall(self, after, callers):
        if self.style.kernel:
            self.style.kernel.enter(self, callers and (after, *callers))
        else:
            self.trace.pause()
            if callers and self.style.samples_syscalls:
                self.take_sample(0xFFFFFFFF81000000, after, *callers)
        self.pass_time(KERNEL_NS)

    def on_resume(self, address):
        self.pass_time(KERNEL_NS)
        if self.style.kernel:
            self.style.kernel.leave(self)
        elif self.style.timing == "tsc":
            self.trace.stamp(self.now)
        self.trace.write_address(TIP if self.style.kernel else TIP_PGE, address)

    def finish_damage(self, kind, since, address):
        trace = self.trace
        if kind == "overflow":
            trace.overflow(since, address)
            trace.stamp(self.now)
            return
        trace.flush()
        trace.data[since:] = b"\x02\xff" * 3 if kind == "garbage" else b""
        if kind == "lost":
            self.cuts.setdefault(self.key, []).append(since)
            self.note(AUX, words(0, since, 1))
        trace.last_psb = None

    def on_point(self, address, callers):
        self.points += 1
        if self.damage_since and self.damage_since[0] == self.key and self.points >= self.damage_since[1]:
            self.finish_damage(*self.damage_since[2:], address)
            self.damage_since = None
        self.trace.synchronise(self.now, address)
        if self.points in self.damage_at:
            self.trace.flush()
            self.damage_since = self.key, self.points + 10, self.damage_at[self.points], len(self.trace.data)
        if self.points % self.style.sample_every:
            return
        if self.style.kernel:
            self.style.kernel.interrupt(self, (address, *callers))
            return
        self.trace.write_address(FUP, address)
        self.trace.pause()
        self.take_sample(address, *callers)
        self.on_resume(address)

    def on_map(self, start, size, offset, path):
        pid = self.pids[self.tid]
        self.maps[pid].append((start, size, offset, path))
        fields = words(pid | self.tid << 32, start, size, offset, 0, 0, 0, 5 | 2 << 32)
        self.note(MMAP2, fields + padded(path), 2)

    def on_exec(self):
        self.maps[self.pids[self.tid]] = []
        self.note(COMM, words(self.pids[self.tid] | self.tid << 32) + padded("traced"), 1 << 13)

    def on_fork(self, pid, tid):
        self.pids[tid] = pid
        self.maps.setdefault(pid, list(self.maps[self.pids[self.tid]]))
        self.note(FORK, struct.pack("<4IQ", pid, self.pids[self.tid], tid, self.tid, self.now))

    def on_exit(self):
        if self.style.kernel:
            self.style.kernel.switch_out(self)
            self.style.kernel.stop_tracing(self)
        self.note(EXIT, struct.pack("<4IQ", self.pids[self.tid], 1, self.tid, 1, self.now))
        self.trace.flush()
        del self.pids[self.tid]

    def on_branch(self, kind, details):
        trace = self.trace
        self.now += BRANCH_NS
        trace.tick(self.now)
        if kind == "conditional":
            trace.conditional(*details)
        elif kind == "return":
            trace.leave(*details)
        if kind.endswith("call"):
            trace.call(details[0])
        if kind.startswith("indirect"):
            trace.jump(details[-1])

    def replay(self, log):
        points = sum(entry[0] == "point" for entry in log)
        self.damage_at = {int(points * share): kind for kind, share in self.style.damage}
        for kind, tid, *details in log:
            if tid != self.tid:
                self.switch_to(tid)
            handler = getattr(self, f"on_{kind}", None)
            handler(*details) if handler else self.on_branch(kind, details)
        return self

    def pieces(self):
        """The trace comes after all the samples, and is cut in the middle of packets."""
        for index, (key, trace) in enumerate(sorted(self.traces.items())):
            size = len(trace.data)
            cuts = sorted({*range(0, size, self.style.piece_bytes), *self.cuts.get(key, ()), size})
            tid, cpu = (-1, key) if self.style.cpus else (key, -1)
            for start, end in zip(cuts, cuts[1:]):
                data = trace.data[start:end] + bytes((start - end) % 8)
                reference = processor.FIRST_TSC + 2 * self.now
                fields = struct.pack("<3QIii4x", len(data), start, reference, index, tid, cpu)
                yield record(AUXTRACE, fields) + data

    def contents(self, form=perf_file.file_form):
        style = self.style
        info = words(1, PMU_TYPE, processor.TIME_SHIFT, processor.TIME_MULTIPLIER, processor.TIME_ZERO, 1,
                     TSC_BIT, NO_COMPRESSION_BIT, 2 if style.cpus else 0, 0, bool(style.cpus), MTC_BIT,
                     MTC_PERIOD_BITS, processor.TSC_PER_CTC, 1, 2, 20, 0)
        events, places = [self.tracer], b""
        for index, key in enumerate(list(self.traces)[:None if style.window_bytes else 1]):
            events.append(perf_file.Event("cycles", FIRST_SAMPLED_ID + index, 0, 0, 1, self.sampled_fields))
            events[-1].attr = events[-1].attr[:112] + struct.pack("<I12x", style.window_bytes)
            places += struct.pack("<4q", events[-1].id, index, *((key, -1) if style.cpus else (-1, key)))
        start = [record(ID_INDEX, words(len(events) - 1) + places), record(AUXTRACE_INFO, info)]
        if style.kernel:
            start.append(style.kernel.mapping(self.tracer))
        pieces = () if style.window_bytes else self.pieces()
        # Given this kernel's release, dwell follows the trace through its own vDSO.
        features = {OS_RELEASE: perf_file.string(platform.release())}
        return form(events, [*start, *self.records, perf_file.ROUND, *pieces], features)
