"""Marks that several files of tests share."""
import os
import platform

import pytest

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="it needs root")

IS_ARM64 = platform.machine() == "aarch64"
EPOLL_WAIT = "epoll_pwait" if IS_ARM64 else "epoll_wait"  # There the one jumps to the other.


def only_on_x86(reason):
    return pytest.mark.skipif(IS_ARM64, reason=reason)
