"""Checks that the tests of Python, Ruby and PHP share."""
import json
import re

import pytest

from backends import IS_EMULATED
from steal import stolen_us


def functions_of(stack):
    """The functions of a folded stack's interpreted frames, without their classes, namespaces and files."""
    return [re.split(r"[.\\]|::", frame.split(" (")[0])[-1] for frame in stack if frame.endswith(")_[j]")]


def weight_under(stacks, function):
    return sum(weight for stack, weight in stacks.items() if function in functions_of(stack))


def placed_frames(thread):
    """The function, file and line of each interpreted frame that `dwell stacks --json` gives."""
    frames = []
    for name, source in zip(thread["stack"], thread["sources"]):
        file, _, line = (source or "").rpartition(":")
        if (source or "").startswith("<built-in>"):
            frames.append([name, "<built-in>", 0])
        elif named := re.fullmatch(r"(.+) \((.+)\)", name):
            if file.endswith(named[2]):
                frames.append([named[1], file, int(line)])
    return frames


def assert_functions_have_their_own_times(recording, backend, *filters):
    """For a program that prints, by state and function, the microseconds that it measured."""
    spent = json.loads(recording.stdout)
    total = sum(sum(weights.values()) for weights in spent.values())
    allowed = (0.1 if IS_EMULATED else 0.02 if backend.name == "bpf" else 0.05) * total + stolen_us()
    for state, weights in spent.items():
        stacks = recording.folded("--state", state, *filters)
        for function, weight in weights.items():
            assert weight_under(stacks, function) == pytest.approx(weight, abs=allowed), function


def assert_collection_has_its_own_time(recording, states="running"):
    """For a program that prints the microseconds of the collections in its function `tidy`."""
    stacks = recording.folded("--state", states, "--focus", "^tidy ")
    collecting = sum(weight for stack, weight in stacks.items() if "[garbage collection]_[j]" in stack)
    assert collecting == pytest.approx(float(recording.stdout), rel=0.2, abs=stolen_us())
