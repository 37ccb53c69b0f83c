"""dwell diff on real runs of a program, before and after a change."""
import pytest

from harness import NO_FRAME_POINTERS, dwell, workload


@pytest.mark.backends("bpf", "perf-user")
def test_an_added_sleep_is_the_first_line_and_a_second_run_is_nothing_notable(backend, folder):
    builds = {
        "first": NO_FRAME_POINTERS,
        "again": NO_FRAME_POINTERS,
        "slower": (*NO_FRAME_POINTERS, "-DSLOWER")
    }
    for name, flags in builds.items():
        backend.record(folder, "--", workload("two_builds.c", flags), name=name)
    line = dwell("diff", "first", "slower", "--fail-above", "5", cwd=folder, status=3).stdout.splitlines()[0]
    assert "blocked: sleep" in line and "usleep < load_settings < serve" in line
    assert dwell("diff", "first", "again", "--fail-above", "5",
                 cwd=folder).stdout.startswith("Nothing notable")
