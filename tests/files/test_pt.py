"""Stacks from Intel PT, against the true stacks of single-stepped programs and against perf."""
import functools
import json
import random
import re
import shutil
import statistics
import subprocess

import pytest

import harness
import perf_file
from pt import processor, stepping
from pt.kernel import Kernel
from pt.recording import Recorder, Style

pytestmark = pytest.mark.skipif(not processor.has_libipt(), reason="libipt is not installed")
FRAME = re.compile(r"^\s+([0-9a-f]+) .*\((.*)\)$")
DAMAGE = ["overflow", "lost", "garbage"]
PER_CPU = {"cpus": 2, "timing": "mtc"}


@functools.cache
def log_of(*scenes, **options):
    return stepping.step_through(harness.workload("pt_flow.cc", compiler="g++"), *scenes, **options)


def write(folder, log, form=perf_file.file_form, **style):
    recorder = Recorder(Style(**style)).replay(log)
    (folder / "data").write_bytes(recorder.contents(form))
    return recorder.samples


def read_stacks(text):
    """Each sample's frames as Sample.stack has them, and whether it is marked as truncated."""
    for block in (block for block in text.strip().split("\n\n") if "cycles:" in block):
        frames = [FRAME.match(line) for line in block.splitlines()[1:] if "[truncated]" not in line]
        places = ((frame[2], int(frame[1], 16)) for frame in frames)
        yield tuple(at if at >> 63 else (path, at) for path, at in places), "[truncated]" in block


def decode(path, *options):
    done = harness.dwell("script", "--no-inline", "-i", path, *options)
    if "built without Intel PT" in done.stderr:
        pytest.skip("dwell was built without Intel PT")
    return list(read_stacks(done.stdout))


def notes_of(path, *options):
    return json.loads(harness.dwell("report", "--json", "-i", path, *options).stdout)["notes"]


def count_truncated(samples, stacks):
    """Checks that each stack is the true one, or else a true inner part that is marked."""
    assert len(stacks) == len(samples) > 20
    for sample, (stack, is_truncated) in zip(samples, stacks):
        assert stack and stack == (sample.stack[:len(stack)] if is_truncated else sample.stack), sample
    return sum(is_truncated for _, is_truncated in stacks)


WHOLE_STYLES = {
    "full": {},
    "full, MTC, padded pieces": {"timing": "mtc", "piece_bytes": 101},
    "full, no times": {"timing": None},
    "full, per CPU": {"cpus": 2},
    "full, per CPU, MTC": PER_CPU,
    "full, deferred targets": {"defers": True, **PER_CPU},
    "windows": {"window_bytes": 1024},
    "windows, no times": {"window_bytes": 1024, "timing": None},
    "windows, one CPU": {"window_bytes": 1024, "cpus": 1, "timing": "mtc"},
}


@pytest.mark.parametrize("scene", ["jumps", "signals"])
def test_a_sample_may_come_before_any_instruction(folder, scene):
    samples = write(folder, log_of(scene, spacing=0), sample_every=1, **PER_CPU)
    assert count_truncated(samples, decode(folder / "data")) == 0


@pytest.mark.parametrize("style", WHOLE_STYLES)
@pytest.mark.parametrize("scene", ["threads", "jumps", "exceptions", "signals"])
def test_every_sample_has_its_true_stack(folder, scene, style):
    samples = write(folder, log_of(scene), **WHOLE_STYLES[style])
    assert count_truncated(samples, decode(folder / "data")) == 0


@pytest.mark.slow
def test_exec_and_the_dynamic_linker_are_followed(folder):
    log = log_of("plain", "execs", shutil.which("true"), spacing=101)
    assert count_truncated(write(folder, log, **PER_CPU), decode(folder / "data")) == 0


def as_file_offsets(frames, log):
    """perf 6.1 prints a caller's offset in its file, and perf 6.12 its runtime address."""
    maps = [entry[2:] for entry in log if entry[0] == "map"]
    return tuple((path, next((at - start + offset for start, size, offset, mapped in maps
                              if mapped == path and start <= at < start + size), at)) for path, at in frames)


@pytest.mark.skipif(not shutil.which("perf"), reason="perf is not installed")
@pytest.mark.parametrize("style", [{}, {"cpus": 1, "timing": "mtc", "defers": True}, {"window_bytes": 1024},
                                   {"window_bytes": 1024, "timing": None}])
def test_perf_finds_the_same_callers(folder, style):
    """perf leaves out the sample's own address, and gives return addresses, not the byte before.

    It drops a frame at a sample on one of the stack's return addresses, and all at a change of CPU.
    """
    log = [entry for entry in log_of("threads") if entry[0] != "point" or entry[2] - 1 not in entry[3]]
    write(folder, log, **style)
    done = subprocess.run(["perf", "script", "-i", folder / "data", "--itrace=G1024e", "--max-stack=1024",
                           "--no-inline", "-F", "tid,event,ip,sym,dso"],
                          capture_output=True, text=True, check=True)
    assert "trace error" not in done.stdout + done.stderr
    ours, theirs = decode(folder / "data"), list(read_stacks(done.stdout))
    assert len(ours) == len(theirs)
    for (stack, _), (callers, _) in zip(ours, theirs):
        if len(stack) > 1:
            assert tuple((path, offset + 1) for path, offset in stack[1:]) == as_file_offsets(callers, log)


@pytest.mark.parametrize("style", [{"timing": "mtc"}, PER_CPU, {"window_bytes": 1024}])
def test_a_sample_in_an_untraced_kernel_gets_its_user_stack(folder, style):
    samples = write(folder, log_of("threads"), samples_syscalls=True, **style)
    assert sum(isinstance(sample.stack[0], int) for sample in samples) > 10
    assert count_truncated(samples, decode(folder / "data")) == 0


@pytest.mark.parametrize("style", [{"timing": "mtc"}, PER_CPU, {**PER_CPU, "cpus": 1, "window_bytes": 2048}])
@pytest.mark.parametrize("scene", ["threads", "signals"])
def test_kernel_frames_come_from_kcore_without_those_of_the_sampling_interrupt(folder, scene, style):
    samples = write(folder, log_of(scene), kernel=Kernel(folder / "kcore_dir"), **style)
    assert sum(isinstance(sample.stack[0], int) for sample in samples) > 5
    assert count_truncated(samples, decode(folder)) == 0
    folded = harness.Recording(folder).folded("--event", "cycles")
    assert harness.weight_in(folded, "main", "entry_[k]", "dispatch_[k]", "work_[k]") > 0


def test_a_traced_kernel_without_kcore_is_explained(folder):
    samples = write(folder, log_of("threads"), kernel=Kernel(folder / "elsewhere"), **PER_CPU)
    assert count_truncated(samples, decode(folder / "data")) > 0
    assert any("--kcore" in note for note in notes_of(folder / "data"))


def test_windows_of_a_loop_without_times_are_stitched_unless_it_recurses(folder):
    samples = write(folder, log_of("repetition", spacing=9), window_bytes=256, psb_bytes=32, timing=None)
    stacks = decode(folder / "data")
    assert count_truncated(samples, stacks) > 0
    recursive_call = statistics.mode(max((sample.stack for sample in samples), key=len))
    before_recursion = next(n for n, sample in enumerate(samples) if recursive_call in sample.stack)
    assert count_truncated(samples[:before_recursion], stacks[:before_recursion]) == 0


def test_a_forked_process_inherits_its_stack(folder):
    samples = write(folder, log_of("forks"), **PER_CPU)
    assert len({sample.tid for sample in samples}) == 2
    assert count_truncated(samples, decode(folder / "data")) <= 1  # Until the child has returned from fork.


@pytest.mark.parametrize("style", [{}, {"timing": None}, PER_CPU, {"cpus": 2, "timing": None}])
def test_separate_windows_give_true_inner_parts(folder, style):
    samples = write(folder, log_of("threads"), window_bytes=96, psb_bytes=64, sample_every=41, **style)
    stacks = decode(folder / "data")
    assert count_truncated(samples, stacks) > len(samples) / 2
    assert sum(len(stack) > 1 for stack, _ in stacks) > len(samples) / 8


@pytest.mark.parametrize("style", [{}, PER_CPU, {"timing": None}])
@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_leaves_true_inner_parts_and_its_cost_is_told(folder, damage, style):
    samples = write(folder, log_of("threads"), damage=((damage, 0.3), (damage, 0.6)), **style)
    truncated = count_truncated(samples, decode(folder / "data"))
    assert 0 < truncated < len(samples) * 0.75
    cost = f"{100 * truncated / len(samples):.1f}% of samples ({truncated} of {len(samples)})"
    assert any(cost in note for note in notes_of(folder / "data"))


def test_no_mix_of_styles_and_damage_gives_a_false_frame(folder):
    choose = random.Random(6)
    for _ in range(12):
        style = {"cpus": choose.choice([0, 1, 3]), "timing": choose.choice(["tsc", "mtc"]),
                 "defers": choose.random() < 0.5, "sample_every": choose.choice([1, 2, 4]),
                 "damage": tuple((choose.choice(DAMAGE), choose.random()) for _ in range(3))}
        scene = choose.choice(["threads", "jumps", "exceptions", "signals", "forks"])
        count_truncated(write(folder, log_of(scene), **style), decode(folder / "data"))


def test_a_file_cut_inside_its_trace_gives_no_false_frame(folder):
    samples = write(folder, log_of("threads"), form=perf_file.pipe_form, samples_syscalls=True, **PER_CPU)
    data = (folder / "data").read_bytes()
    for missing_bytes in (1500, 4000, 9000):
        (folder / "data").write_bytes(data[:-missing_bytes])
        assert count_truncated(samples, decode(folder / "data")) > 0


def test_errors_are_listed_on_request(folder):
    write(folder, log_of("threads"), damage=(("overflow", 0.5),))
    decode(folder / "data")
    assert not any("PT error" in note for note in notes_of(folder / "data"))
    errors = [note for note in notes_of(folder / "data", "--itrace=e") if "PT error" in note]
    assert len(errors) == 1 and "overflow" in errors[0]


def test_itrace_limits_the_depth(folder):
    samples = write(folder, log_of("threads"))
    stacks = decode(folder / "data", "--itrace=G6")
    assert count_truncated(samples, stacks) == sum(len(sample.stack) > 6 for sample in samples)
    assert max(len(stack) for stack, _ in stacks) == 6


@pytest.mark.parametrize("style", ["full, per CPU", "windows"])
def test_a_pipe_gives_the_same(folder, style):
    samples = write(folder, log_of("threads"), form=perf_file.pipe_form, **WHOLE_STYLES[style])
    decode(folder / "data")
    data = (folder / "data").read_bytes()
    piped = harness.dwell("script", "--no-inline", "-i", "-", input=data, encoding=None)
    assert count_truncated(samples, list(read_stacks(piped.stdout.decode()))) == 0


@pytest.mark.parametrize("name", ["perf.data.intel_pt-4.14", "perf.data.piped.intel_pt-4.14"])
def test_a_real_trace_says_that_its_binaries_are_missing(name):
    path = perf_file.PUBLIC / "perf_data_converter" / name
    if not path.exists():
        pytest.skip("the public perf.data files are absent")
    decode(path)
    assert any("binaries are missing" in note for note in notes_of(path))
