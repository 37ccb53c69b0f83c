"""A perf.data's kernel frames get this machine's names only if they are sure to be right."""
import os
import struct
from pathlib import Path

import pytest

from harness import Recording
from perf_file import KERNEL, Event, file_form, padded, string, words

BUILD_IDS, HOST, RELEASE = 2, 3, 4
TEXT_PATH = "[kernel.kallsyms]_text"


def running_kernel():
    """Its build ID, and the addresses of `_text` and `schedule`."""
    addresses = {row[2]: int(row[0], 16)
                 for row in map(str.split, Path("/proc/kallsyms").read_text().splitlines())}
    notes = Path("/sys/kernel/notes").read_bytes()
    header = struct.pack("<III", 4, 20, 3) + b"GNU\0"
    if not addresses.get("_text") or header not in notes:
        pytest.skip("this kernel hides its addresses or its build ID")
    return notes.partition(header)[2][:20], addresses["_text"], addresses["schedule"]


@pytest.mark.parametrize("identity,host,shift,named", [
    ("same", "elsewhere", 0, True), ("same", "elsewhere", 1 << 21, True), ("other", "here", 0, False),
    ("none", "here", 0, True), ("none", "here", 1 << 21, False), ("none", "elsewhere", 0, False)])
def test_only_the_same_kernel_lends_its_names(tmp_path, identity, host, shift, named):
    build_id, text, schedule = running_kernel()
    features = {HOST: string(os.uname().nodename if host == "here" else host),
                RELEASE: string(os.uname().release)}
    if identity != "none":
        entry = struct.pack("<i24s", -1, build_id if identity == "same" else b"x" * 20)
        entry += padded("[kernel.kallsyms]")
        features[BUILD_IDS] = struct.pack("<IHH", 0, 1, 8 + len(entry)) + entry
    clock = Event()
    mapping = clock.other(1, words(2**32 - 1, text + shift, 1 << 26, text + shift) + padded(TEXT_PATH),
                          0, 0, misc=1)
    (tmp_path / "perf.data").write_bytes(
        file_form([clock], [mapping, clock.sample(1, 7, (KERNEL, schedule + shift + 4))], features))
    recording = Recording(tmp_path / "perf.data")
    (*_, leaf), = recording.folded()
    assert leaf == "schedule_[k]" if named else "+0x" in leaf
    assert named or "kernel frames have no names" in recording.read("report")
