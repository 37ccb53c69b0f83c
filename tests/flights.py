"""Runs the flight recorder on a server with planted stalls, for the tests and the benchmark."""
import contextlib
import subprocess

from harness import Recording, started, workload

STALL_NS = 600e6  # As in the workload.
# The functions that must be named for each kind of stall.
CAUSES = {"lock": ("look_up_row", "rebuild_table"), "sleep": ("back_off",), "upstream": ("audit_remote",)}


@contextlib.contextmanager
def flight(backend, folder, options, seconds, stalls=()):
    """Gives the recorder, once it is attached. `stalls` are pairs of a kind and a time in seconds from then."""
    plan = [word for stall in stalls for word in stall]
    with started(workload("rare_stalls.c"), seconds, *plan, stdin=subprocess.PIPE, **backend.user) as server:
        server.stdout.readline()
        with started(*backend.command("record", "-o", folder / "flight", *options, "-p", server.pid),
                     stderr=subprocess.PIPE, **backend.user) as recorder:
            assert any(f"kill -USR2 {recorder.pid}" in line for line in recorder.stderr)
            server.stdin.close()
            yield recorder


def flight_files(folder):
    return [Recording(path) for path in sorted(folder.glob("flight*"))]


def names_cause(recording, kind):
    """Whether the first sentences of the report have the functions that were planted."""
    headline = recording.read("report").splitlines()[3]
    return headline.startswith("Triggered by") and all(function in headline for function in CAUSES[kind])
