"""Single-steps a program, one thread at a time, and logs its branches and its true stacks.

The true stack does not come from pairing calls with returns, as a decoder's does: a frame lasts until
the stack pointer passes its return address.
"""
import concurrent.futures
import ctypes
import itertools
import os
import signal
import struct
import subprocess
from dataclasses import dataclass, field

libc = ctypes.CDLL(None, use_errno=True)
libc.ptrace.argtypes = [ctypes.c_long] * 2 + [ctypes.c_void_p] * 2
libc.ptrace.restype = ctypes.c_long
TRACEME, PEEK, POKE, CONTINUE, STEP, GET_REGISTERS, SET_REGISTERS = 0, 1, 4, 7, 9, 12, 13
SET_OPTIONS, GET_MESSAGE, FOLLOW_AND_KILL, ALL_CHILDREN = 0x4200, 0x4201, 0x10001E, 0x40000000
EVENT_FORKS, EVENT_EXEC = (1, 2, 3), 4
AX, SI, IP, SP = 10, 13, 16, 19
MMAP, YIELD, WAIT4, FUTEX, AT_ENTRY = 9, 24, 61, 202, 9
PREFIXES = {0x26, 0x2E, 0x36, 0x3E, 0x64, 0x65, 0x66, 0x67, 0xF2, 0xF3, *range(0x40, 0x50)}
QUANTUM = 1500


def classify(code):
    """The kind of an instruction, with its length where that is needed."""
    at = next(n for n, byte in enumerate(code) if byte not in PREFIXES)
    opcode, second = code[at], code[at + 1]
    if 0x70 <= opcode <= 0x7F or 0xE0 <= opcode <= 0xE3:
        return "conditional", at + 2
    if opcode == 0x0F and second == 0x05:
        return "syscall", at + 2
    if opcode == 0x0F and 0x80 <= second <= 0x8F:
        return "conditional", at + 6
    if opcode == 0xFF:
        return {2: "indirect call", 4: "indirect jump"}.get(second >> 3 & 7), 0
    return {0xE8: "call", 0xC2: "return", 0xC3: "return"}.get(opcode), 0


@dataclass
class Thread:
    pid: int
    tid: int
    frames: list = field(default_factory=list)  # Each is the highest SP it lasts to, and its call's address.
    signal: int = 0
    in_kernel: bool = True


class Stepper:
    """`log` holds tuples of a kind, a thread's ID and:

    conditional: whether taken      call: return address        indirect call: return address, target
    return, indirect jump: target   fault, resume: address      syscall: address after it, true callers
    point: address, true callers    map: start, size, offset, path
    fork: child's PID and TID       exec, exit: nothing
    """

    def __init__(self, command, spacing):
        self.log, self.spacing, self.steps = [], spacing, 0
        self.registers = (ctypes.c_uint64 * 27)()
        self.kinds, self.mapped = {}, {}
        self.process = subprocess.Popen(command, env={},
                                        preexec_fn=lambda: libc.ptrace(TRACEME, 0, None, None))
        self.threads = [Thread(self.process.pid, self.process.pid)]
        os.waitpid(self.process.pid, 0)
        libc.ptrace(SET_OPTIONS, self.process.pid, None, FOLLOW_AND_KILL)

    def read_registers(self, thread):
        libc.ptrace(GET_REGISTERS, thread.tid, None, self.registers)
        return self.registers

    def skip_dynamic_linker(self):
        thread = self.threads[0]
        with open(f"/proc/{thread.pid}/auxv", "rb") as vector:
            entry = dict(struct.iter_unpack("<QQ", vector.read()))[AT_ENTRY]
        word = libc.ptrace(PEEK, thread.tid, entry, None) % 2**64
        libc.ptrace(POKE, thread.tid, entry, word & ~0xFF | 0xCC)
        libc.ptrace(CONTINUE, thread.tid, None, None)
        os.waitpid(thread.tid, 0)
        libc.ptrace(POKE, thread.tid, entry, word)
        self.read_registers(thread)[IP] = entry
        libc.ptrace(SET_REGISTERS, thread.tid, None, self.registers)

    def note_maps(self, thread):
        known = self.mapped.setdefault(thread.pid, set())
        with open(f"/proc/{thread.tid}/maps") as maps:
            for line in maps:
                span, rights, offset, _, _, *path = line.split()
                start, end = (int(bound, 16) for bound in span.split("-"))
                if "x" in rights and path and path[0].startswith(("/", "[vdso]")) and line not in known:
                    known.add(line)
                    self.log.append(("map", thread.tid, start, end - start, int(offset, 16), path[0]))

    def note_exec(self, thread):
        self.log.append(("exec", thread.tid))
        self.mapped.pop(thread.pid, None)
        self.kinds.clear()
        thread.frames.clear()
        self.note_maps(thread)

    def note_fork(self, parent):
        message = ctypes.c_uint64()
        libc.ptrace(GET_MESSAGE, parent.tid, None, ctypes.byref(message))
        tid = message.value
        os.waitpid(tid, ALL_CHILDREN)
        is_thread = os.path.exists(f"/proc/{parent.pid}/task/{tid}")
        child = Thread(parent.pid, tid) if is_thread else Thread(tid, tid, list(parent.frames))
        self.threads.append(child)
        self.log.append(("fork", parent.tid, child.pid, tid))

    def single_step(self, thread):
        """Returns the signal that stopped the thread, or None if it has ended."""
        while True:
            libc.ptrace(STEP, thread.tid, None, thread.signal)
            thread.signal = 0
            status = os.waitpid(thread.tid, ALL_CHILDREN)[1]
            if not os.WIFSTOPPED(status):
                assert status == 0, f"the program ended with status {status:#x}"
                return None
            if status >> 16 in EVENT_FORKS:
                self.note_fork(thread)
            elif status >> 16 == EVENT_EXEC:
                self.note_exec(thread)
            elif os.WSTOPSIG(status) != signal.SIGCHLD:
                return os.WSTOPSIG(status)

    def kind_at(self, thread, ip):
        if ip not in self.kinds:
            words = (libc.ptrace(PEEK, thread.tid, ip + offset, None) for offset in (0, 8))
            self.kinds[ip] = classify(struct.pack("<2q", *words))
        return self.kinds[ip]

    def prepare_syscall(self, thread):
        """Turns a futex wait into a spurious wake-up. Returns whether the thread wants another to run."""
        registers = self.registers
        if registers[AX] == FUTEX and registers[SI] & 0x7F in (0, 9):
            registers[AX] = YIELD
            libc.ptrace(SET_REGISTERS, thread.tid, None, registers)
        return registers[AX] == YIELD

    def enter_handler(self, thread, number, ip):
        if not thread.in_kernel:
            self.log.append(("fault", thread.tid, ip))
        thread.in_kernel, thread.signal = True, number
        self.single_step(thread)
        thread.frames.append((self.read_registers(thread)[SP] + 8, ip))

    def note_branch(self, thread, kind, after):
        ip, sp = self.registers[IP], self.registers[SP]
        if "call" in kind.split():
            after = libc.ptrace(PEEK, thread.tid, sp, None)
            thread.frames.append((sp, after - 1))
        while thread.frames and thread.frames[-1][0] < sp:
            thread.frames.pop()
        if kind != "syscall":
            details = {"conditional": (ip != after,), "call": (after,), "indirect call": (after, ip)}
            self.log.append((kind, thread.tid, *details.get(kind, (ip,))))

    def step(self, thread):
        """Runs one instruction. Returns whether the thread can go on."""
        ip, number, first_entry = self.registers[IP], self.registers[AX], len(self.log)
        kind, length = self.kind_at(thread, ip)
        if kind == "syscall" and number == WAIT4 and len(self.threads) > 1:
            return False
        yields = kind == "syscall" and self.prepare_syscall(thread)
        is_point = self.steps >= self.spacing
        callers = tuple(call for _, call in reversed(thread.frames)) if is_point or kind == "syscall" else ()
        stop = self.single_step(thread)
        if stop not in (signal.SIGTRAP, None):
            self.enter_handler(thread, stop, ip)
            return True
        entries = [("resume", thread.tid, ip)] if thread.in_kernel else []
        if stop and self.read_registers(thread)[IP] == ip and not kind:
            self.log += entries
            thread.in_kernel = False
            return True  # A REP instruction is not done yet.
        self.steps += 1
        if is_point:
            self.steps = 0
            entries.append(("point", thread.tid, ip, callers))
        thread.in_kernel = kind == "syscall"
        if thread.in_kernel:
            entries.append(("syscall", thread.tid, ip + length, callers))
        self.log[first_entry:first_entry] = entries
        if not stop:
            self.log.append(("exit", thread.tid))
            self.threads.remove(thread)
            return False
        if kind:
            self.note_branch(thread, kind, ip + length)
        if kind == "syscall" and number == MMAP:
            self.note_maps(thread)
        return not yields

    def is_at_return_address(self, thread):
        """perf takes a thread that resumes there for one that has returned."""
        return any(address + 1 == self.registers[IP] for _, address in thread.frames)

    def run(self):
        self.note_exec(self.threads[0])
        while self.threads:
            thread = self.threads.pop(0)
            self.threads.append(thread)
            self.read_registers(thread)
            for count in itertools.count():
                if not self.step(thread) or (count > QUANTUM and not self.is_at_return_address(thread)):
                    break
            if thread in self.threads and len(self.threads) > 1 and not thread.in_kernel:
                self.log.append(("fault", thread.tid, self.registers[IP]))
                thread.in_kernel = True
        self.process.returncode = 0
        return self.log


def run_stepper(command, spacing):
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])  # Waking another CPU for each step is slow.
    stepper = Stepper(command, spacing)
    stepper.skip_dynamic_linker()
    return stepper.run()


def step_through(*command, spacing=37):
    """The log of a Stepper, from the program's entry point on, with a point every `spacing` instructions."""
    with concurrent.futures.ProcessPoolExecutor(1) as pool:
        return pool.submit(run_stepper, list(map(str, command)), spacing).result()
