"""dwell diff on real runs of a program, before and after a change."""
import pytest

from harness import NO_FRAME_POINTERS, dwell, workload


@pytest.mark.backends("bpf", "perf-user")
def test_an_added_sleep_is_the_first_line_and_a_second_run_is_nothing_notable(backend, folder):
    # The first run may wait for the disk, and is not compared.
    for name, flags in (("cold", ()), ("first", ()), ("again", ()), ("slower", ("-DSLOWER",))):
        backend.record(folder, "--", workload("two_builds.c", NO_FRAME_POINTERS + flags), name=name)
    done = dwell("diff", "first", "slower", "--fail-above", "0", cwd=folder, status=None)
    line = done.stdout.splitlines()[0]
    assert "blocked: sleep" in line and "usleep < load_settings < serve" in line, done.stdout
    assert done.returncode == 3
    assert dwell("diff", "first", "again", cwd=folder).stdout.startswith("Nothing notable")
