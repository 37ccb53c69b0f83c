"""The ways of recording that the live tests run on: a back end and the rights that it has."""
import functools
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness import DWELL, as_nobody, dwell, record, workload

IS_EMULATED = "dwell_guest" in Path("/proc/cmdline").read_text().split()


@dataclass(frozen=True)
class Backend:
    name: str
    tolerance: float  # How far a function's time may be off, as a share of the run.
    unprivileged: bool = False
    confined: bool = False  # Under a seccomp filter that refuses perf_event_open and bpf.
    flags: tuple = ()

    @property
    def sees_running_stacks(self):
        return self.name != "poll" or "--allow-stops" in self.flags

    @property
    def user(self):
        """Arguments for subprocess that start a process as the user who records."""
        return as_nobody() if self.unprivileged and os.geteuid() == 0 else {}

    @property
    def prefix(self):
        return (workload("confine.c"),) if self.confined else ()

    @property
    def options(self):
        return ("--backend", self.name, *self.flags)

    def command(self, name, *arguments):
        """The command line of `dwell record` or `dwell trace`, for started()."""
        return (*self.prefix, DWELL, name, *self.options, *arguments)

    def dwell(self, name, *arguments, **options):
        return dwell(name, *self.options, *arguments, prefix=self.prefix, **self.user, **options)

    def record(self, folder, *arguments, **options):
        return record(folder, *self.options, *arguments, prefix=self.prefix, **self.user, **options)

    @functools.cache
    def obstacle(self):
        """Why this user on this machine cannot record so, or None. Any other failure is left to fail tests."""
        if self.name == "poll":
            return None
        if not self.unprivileged:
            return None if os.geteuid() == 0 else f"{self.name} needs root"
        allowed = subprocess.run([workload("may_use_perf.c")], **self.user).returncode == 0
        return None if allowed else "this machine refuses perf events to ordinary users"


BACKENDS = {
    "bpf": Backend("bpf", 0.01),
    "perf": Backend("perf", 0.02),
    "perf-user": Backend("perf", 0.03, unprivileged=True),
    "poll": Backend("poll", 0.05, unprivileged=True, confined=True),
    "poll-stops": Backend("poll", 0.05, unprivileged=True, confined=True, flags=("--allow-stops",)),
}
# Only for the tests that name them. Without wakers, `bpf` has no hook on wake-ups, and so measures waits differently.
VARIANTS = {"bpf-no-wakers": Backend("bpf", 0.01, flags=("--no-wakers",))}
