"""Time for which a hypervisor has kept the machine's CPUs from running.

dwell cannot read a wait or empty a ring meanwhile, and where it samples only user mode the time has no stack. So a
test's bound widens by what the kernel says was stolen, and stays exact on a machine that was left alone. Past
a cap, a bound so wide would prove little, so the test skips.
"""
import os
import time
from pathlib import Path

import pytest

# The widest tolerance of any back end, and ten of the 10 ms ticks in which the kernel reports stolen time.
CAP_SHARE, CAP_EXTRA_US = 0.05, 100_000

began_us, began_s = 0, time.monotonic()


def total_us():
    return int(Path("/proc/stat").read_text().split()[8]) * 1000000 // os.sysconf("SC_CLK_TCK")


def begin_test():
    global began_us, began_s
    began_us, began_s = total_us(), time.monotonic()


def stolen_us():
    """From all CPUs together, since the test began. Skips the test if that is past the cap."""
    stolen, elapsed_s = total_us() - began_us, time.monotonic() - began_s
    if stolen > CAP_SHARE * elapsed_s * 1e6 + CAP_EXTRA_US:
        pytest.skip(f"the hypervisor stole {stolen / 1e6:.2f} s of CPU time in this test's {elapsed_s:.1f} s")
    return stolen
