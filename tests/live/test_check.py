"""dwell check must say what dwell record then does."""
import json

import pytest

from harness import dwell, record


def abilities_of(backend):
    answer = json.loads(dwell("check", "--json", prefix=backend.prefix, **backend.user).stdout)
    return answer["backend"], {ability["name"]: ability for ability in answer["abilities"]}


@pytest.mark.backends("bpf", "perf-user", "poll")
def test_it_agrees_with_recording(backend, folder):
    automatic, abilities = abilities_of(backend)
    as_user = {"prefix": backend.prefix, **backend.user}
    assert record(folder, "true", **as_user).report()["backend"] == automatic
    for name, options in {
            "bpf": "--backend=bpf",
            "perf": "--backend=perf",
            "poll": "--backend=poll",
            "counters": "-ecycles:u",
            "lbr": "--call-graph=lbr",
            "pt": "--call-graph=pt"
    }.items():
        done = dwell("record", options, "true", status=None, cwd=folder, **as_user)
        assert (done.returncode == 0) == abilities[name]["works"], name


@pytest.mark.backends("bpf", "perf-user", "poll")
def test_each_missing_ability_has_a_cause_and_a_remedy(backend):
    _, abilities = abilities_of(backend)
    text = dwell("check", prefix=backend.prefix, **backend.user).stdout
    for name, ability in abilities.items():
        assert f"{name:15}{'yes' if ability['works'] else 'no'}" in text
        if not ability["works"]:
            cause, *remedies = ability["obstacle"].split("; ")
            assert cause in text and remedies and all(remedy in text for remedy in remedies), name


@pytest.mark.backends("poll")
def test_in_a_container_only_poll_is_left(backend):
    automatic, abilities = abilities_of(backend)
    assert automatic == "poll"
    assert not any(abilities[name]["works"]
                   for name in ("bpf", "perf", "kernel-frames", "wakers", "kernel-defer"))
