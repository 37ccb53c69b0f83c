"""A perf.data with stack copies unwinds on a machine of either architecture. The stacks are made up."""
import functools
import json
import struct
import subprocess

import pytest

from harness import PROGRAMS, WORKLOADS, dwell
from perf_file import CPU, IDENTIFIER, IP, MS, PERIOD, TID, TIME, Event, file_form, record, string, words
from toolchains import need

REGS_USER, STACK_USER, FEATURE_ARCH = 1 << 12, 1 << 13, 6
BASE, JIT, SP = 0xaaaa00000000, 0xbbbb00000000, 0xffff00001000
SIGNATURE = 0x5a << 48
# By perf's numbers.
REGISTERS = {"x86_64": {"fp": 6, "sp": 7, "pc": 8}, "aarch64": {"fp": 29, "lr": 30, "sp": 31, "pc": 32}}


@functools.cache
def program(machine):
    """Its path, and the address of each of its symbols when it is mapped at BASE."""
    need("clang", "ld.lld", "llvm-nm")
    path = PROGRAMS / f"frames-{machine}"
    subprocess.run(["clang", f"--target={machine}-linux-gnu", "-fuse-ld=lld", "-nostdlib", "-static-pie",
                    "-Wl,-z,separate-loadable-segments", WORKLOADS / "frames_of_both.S", "-o", path], check=True)
    listing = subprocess.check_output(["llvm-nm", "--defined-only", path], text=True)
    return path, {name: BASE + int(address, 16) for address, _, name in map(str.split, listing.splitlines())}


def write_sample(folder, machine, stack, **registers):
    numbered = sorted((REGISTERS[machine][name], value) for name, value in {"sp": SP, **registers}.items())
    clock = Event(fields=IDENTIFIER | IP | TID | TIME | CPU | PERIOD | REGS_USER | STACK_USER)
    clock.attr = clock.attr[:80] + struct.pack("<QI", sum(1 << n for n, _ in numbered), 8192) + clock.attr[92:]
    copy = words(*stack)
    sample = record(9, words(clock.id, registers["pc"], 7 | 7 << 32, 2 * MS, 0, MS, 2, *(v for _, v in numbered))
                    + words(8192) + copy.ljust(8192, b"\0") + words(len(copy)), misc=2)
    records = [clock.mmap(MS, 7, str(program(machine)[0]), BASE), clock.mmap(MS, 7, "//anon", JIT), sample]
    (folder / "perf.data").write_bytes(file_form([clock], records, {FEATURE_ARCH: string(machine)}))
    return folder / "perf.data"


def callers(folder, stack, machine="aarch64", **registers):
    """From the root."""
    line, = dwell("export", write_sample(folder, machine, stack, **registers), "--format", "folded").stdout.splitlines()
    return line.rsplit(" ", 1)[0].split(";")[1:]


@pytest.fixture
def at():
    return program("aarch64")[1]


def test_x86_64(folder):
    at = program("x86_64")[1]
    stack = [at["in_outer"], 0, 0, 0, at["in_start"]]
    assert callers(folder, stack, "x86_64", pc=at["in_leaf"]) == ["_start", "outer", "leaf"]


def test_the_link_register_and_signed_return_addresses(folder, at):
    stack = [0, at["in_start"] | SIGNATURE, 0, 0]
    assert callers(folder, stack, pc=at["in_leaf"], lr=at["in_outer"]) == ["_start", "outer", "leaf"]


def test_a_lost_link_register_is_found_through_the_callers_own_return_address(folder, at):
    assert callers(folder, [0, at["in_start"] | SIGNATURE, 0, 0], pc=at["in_leaf"]) == ["_start", "outer", "leaf"]


def test_a_lost_link_register_is_not_guessed(folder, at):
    assert callers(folder, [0, at["after_indirect_call"], 0, 0], pc=at["in_leaf"]) == ["[truncated]", "leaf"]


@pytest.mark.parametrize("label", ["in_prologue", "in_epilogue"])
def test_the_code_corrects_a_table_that_omits_prologues_and_epilogues(folder, at, label):
    # The caller is `outer`. Old words fill the frame, and FP is already, or still, the caller's.
    stack = [0, at["after_indirect_call"]] * 3 + [0, at["in_start"], 0, 0]
    found = callers(folder, stack, pc=at[label], lr=at["after_call_of_jit_code"], fp=SP + 48)
    assert found == ["_start", "outer", "late_table"]


def test_a_loop_that_probes_the_stack_leaves_a_true_table_alone(folder, at):
    stack = [0, at["in_start"]] + [0, at["after_unlisted"]] * 64
    assert callers(folder, stack, pc=at["before_probes"], lr=at["in_outer"]) == ["_start", "outer", "probing"]


def test_code_without_a_table(folder, at):
    stack = [0, at["in_start"], 0, 0, at["after_unlisted"], 0]
    assert callers(folder, stack, pc=at["in_leaf"], lr=at["in_unlisted"]) == ["_start", "unlisted", "leaf"]


def test_a_signal_frame_gives_back_the_link_register(folder, at):
    saved = [0] * 30 + [at["in_outer"], SP + 8 * 80, at["in_leaf"]]
    stack = ([0] * 39 + saved + [0] * 8) + [0, at["in_start"], 0, 0]
    found = callers(folder, stack, pc=at["in_leaf"], lr=at["trampoline"])
    assert found == ["_start", "outer", "leaf", "trampoline", "leaf"]
    found = callers(folder, stack, pc=at["trampoline"] + 8, lr=at["trampoline"])
    assert found == ["_start", "outer", "leaf", "trampoline"]


def test_a_frame_record_need_not_be_at_the_top_of_a_jit_frame(folder, at):
    stack = [SP + 32, at["after_call_of_jit_code"], 0, at["in_outer"], 0, at["in_start"], 0, 0]
    assert callers(folder, stack, pc=JIT + 8, fp=SP)[:-1] == ["_start", "outer"]


@pytest.mark.parametrize("machine, name", [("x86_64", "x86-64"), ("aarch64", "arm64")])
def test_a_recording_says_which_architecture_it_is_from(folder, machine, name):
    dwell("import", write_sample(folder, machine, [0], pc=program(machine)[1]["in_leaf"]), "-o", folder / "imported")
    for inputs in (["-i", "imported"], ["-i", "imported", "-i", "perf.data"]):
        assert json.loads(dwell("report", *inputs, "--json", cwd=folder).stdout)["architecture"] == name
