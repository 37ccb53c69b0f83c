"""Time for which a hypervisor has kept the machine's CPUs from running.

dwell cannot read a wait or empty a ring meanwhile, and where it samples only user mode the time has no stack. So a
test's bound widens by what the kernel says was stolen, and stays exact on a machine that was left alone.
"""
import os
from pathlib import Path

began_us = 0


def total_us():
    return int(Path("/proc/stat").read_text().split()[8]) * 1000000 // os.sysconf("SC_CLK_TCK")


def begin_test():
    global began_us
    began_us = total_us()


def stolen_us():
    """From all CPUs together, since the test began."""
    return total_us() - began_us
