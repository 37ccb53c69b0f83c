"""The checks that other tests rely on can fail."""
import pytest

import steal
from harness import Clocks, Report, assert_time_adds_up

MS = 1_000_000


def report_of(thread_ms, recording_ms, elapsed_ms, lived_ms):
    thread = {"tid": 7, "wall_ns": thread_ms * MS, "running_ns": thread_ms * MS, "runnable_ns": 0, "blocked_ns": 0,
              "lost_ns": 0}
    report = Report(backend="bpf", wall_ns=recording_ms * MS, threads=[thread])
    report.clocks = Clocks(elapsed_ms * MS, {7: lived_ms * MS})
    return report


@pytest.fixture
def stolen_ms(monkeypatch):
    def pretend(ms):
        monkeypatch.setattr(steal, "total_us", lambda: steal.began_us + ms * 1000)
    return pretend


@pytest.mark.parametrize("wrong", [(990, 1000, 1100, 1000), (1010, 1000, 1100, 1000), (1200, 1200, 1100, 1000)],
                         ids=["time dropped", "past the recording's end", "longer than the run"])
def test_sums_that_agree_only_with_themselves_are_refused(stolen_ms, wrong):
    stolen_ms(0)
    assert_time_adds_up(report_of(1000, 1000, 1100, 1000))
    with pytest.raises(AssertionError):
        assert_time_adds_up(report_of(*wrong))


def test_stolen_time_widens_a_bound_only_up_to_the_cap(stolen_ms):
    stolen_ms(20)
    assert_time_adds_up(report_of(990, 1000, 1100, 1000))
    stolen_ms(60_000)
    with pytest.raises(pytest.skip.Exception, match="stole 60.00 s"):
        assert_time_adds_up(report_of(990, 1000, 1100, 1000))
