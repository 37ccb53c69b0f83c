"""Makes a cgroup with a CPU quota."""
import contextlib
import os
from pathlib import Path

import pytest

CGROUPS = Path("/sys/fs/cgroup")


@contextlib.contextmanager
def cgroup_below_a_quota():
    """A cgroup without a quota, whose parent has 20% of a CPU. Yields it and the parent's name."""
    is_v1 = (CGROUPS / "cpu/cpu.cfs_quota_us").exists()
    parent = CGROUPS / ("cpu" if is_v1 else "") / f"dwell-test-{os.getpid()}"
    with contextlib.ExitStack() as cleanup:
        try:
            if not is_v1:
                (CGROUPS / "cgroup.subtree_control").write_text("+cpu")
            for group in (parent, parent / "leaf"):
                group.mkdir()
                cleanup.callback(group.rmdir)
            (parent / ("cpu.cfs_quota_us" if is_v1 else "cpu.max")).write_text("20000")
            # With a large share it reaches its quota on a busy machine too.
            (parent / ("cpu.shares" if is_v1 else "cpu.weight")).write_text("10000")
        except OSError as error:
            pytest.skip(f"cannot make a cgroup with a CPU quota: {error}")
        yield parent / "leaf", parent.name
