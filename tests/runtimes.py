"""The versions of language runtimes that tests run on: Debian's, or those of `./dev test --runtimes`."""
import functools
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import PROGRAMS, WORKLOADS


def versions(program, debian):
    """Parameters for a fixture: the path of the program in each of its versions."""
    folder = os.environ.get("DWELL_RUNTIMES")
    if not folder:
        return [pytest.param(Path(debian), id="debian")]
    return [pytest.param(home.resolve() / "bin" / program, id=home.name)
            for home in sorted(Path(folder).glob(f"{program}[0-9]*"))]


def need_runnable(program, backend):
    """Skips unless the user who records may run the program, which may lie in another user's home."""
    if subprocess.run(["test", "-x", program], **backend.user).returncode:
        pytest.skip(f"{program} is missing, or out of this user's reach")


@functools.cache
def script(name):
    """A file of tests/workloads, where every user can read it."""
    return Path(shutil.copy(WORKLOADS / name, PROGRAMS))
