"""Runs pytest inside the guest."""
import sys

import pytest


class PromptFailures:
    """A guest takes minutes, so it tells why a test failed at once, not in a summary."""

    def pytest_runtest_logreport(self, report):
        if report.failed:
            print(f"\n{report.longreprtext}\n{report.capstderr}", flush=True)


def main():
    arguments = ["-p", "no:cacheprovider", "--color=no", "--tb=short", "-v", "--no-summary", *sys.argv[1:]]
    return int(pytest.main(arguments, plugins=[PromptFailures()]))


if __name__ == "__main__":
    sys.exit(main())
