"""Runs pytest inside the guest. Compiling there would take minutes, so the host builds each workload."""
import functools
import itertools
import json
import shutil
import sys
import time
from pathlib import Path

import pytest

import harness

EXCHANGE = Path("/exchange")
REQUEST_NUMBERS = itertools.count()


@functools.cache
def workload_from_host(source, flags=harness.NO_FRAME_POINTERS, compiler="gcc"):
    name = str(next(REQUEST_NUMBERS))
    (EXCHANGE / "draft").write_text(json.dumps([source, flags, compiler]))
    (EXCHANGE / "draft").rename(EXCHANGE / f"{name}.request")
    while not (EXCHANGE / f"{name}.reply").exists():
        time.sleep(0.05)
    return Path(shutil.copytree(EXCHANGE / f"{name}.reply", harness.PROGRAMS / name)) / Path(source).stem


class PromptFailures:
    """A guest takes minutes, so it tells why a test failed at once, not in a summary."""

    def pytest_runtest_logreport(self, report):
        if report.failed:
            print(f"\n{report.longreprtext}\n{report.capstderr}", flush=True)


def main():
    harness.workload = workload_from_host
    arguments = ["-p", "no:cacheprovider", "--color=no", "--tb=short", "-v", "--no-summary"]
    arguments += json.loads((EXCHANGE / "arguments").read_text())
    status = int(pytest.main(arguments, plugins=[PromptFailures()]))
    (EXCHANGE / "status").write_text(str(status))
    return status


if __name__ == "__main__":
    sys.exit(main())
