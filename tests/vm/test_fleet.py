"""Pushing a whole machine, as the packaged unit does. The long test runs only when this file is named."""
import contextlib
import re
import time
from pathlib import Path

import pytest

from backends import IS_EMULATED
from harness import DWELL, ROOT, dwell, started, wait_until, workload
from stores import Pyroscope
from vm.test_guest import sysctl

pytestmark = pytest.mark.skipif(not IS_EMULATED, reason="runs only under ./dev test --vm")

CGROUPS = Path("/sys/fs/cgroup")
UNIT_USER = 61184  # The first that systemd gives a DynamicUser.


def as_the_unit():
    """The start of a command line that has only the unit's rights."""
    names = re.search(r"^AmbientCapabilities=(.*)", (ROOT / "packaging/dwell-push.service").read_text(), re.M)[1]
    capabilities = ",".join(["-all", *(f"+{name.removeprefix('CAP_').lower()}" for name in names.split())])
    return ("setpriv", f"--reuid={UNIT_USER}", f"--regid={UNIT_USER}", "--clear-groups", "--no-new-privs",
            *(f"--{kind}={capabilities}" for kind in ("inh-caps", "ambient-caps", "bounding-set")))


def in_cgroup(path, *command):
    (CGROUPS / path).mkdir(parents=True, exist_ok=True)
    return started("sh", "-c", f'echo $$ >{CGROUPS / path}/cgroup.procs; exec "$@"', "sh", *command)


@contextlib.contextmanager
def pushing(store, *options):
    with started(*as_the_unit(), DWELL, "record", "-a", "--backend", "bpf", *store.options, *options) as recorder:
        yield recorder
        recorder.terminate()
        assert recorder.wait(120) == 0


@pytest.mark.core
def test_two_containers_and_a_unit_have_their_names_and_whole_stacks(folder):
    Pyroscope.need_decoder()
    private = folder / "private"
    private.mkdir(mode=0o700)
    cgroups = {"a" * 12: f"docker/{'a' * 64}", "b" * 12: f"kubepods.slice/cri-containerd-{'b' * 64}.scope",
               "shop": "system.slice/shop@8080.service"}
    with contextlib.ExitStack() as running, Pyroscope() as store:
        for path in cgroups.values():
            # Another user's program, and one that an upgrade has since replaced.
            (private / "program").write_bytes(workload("work_and_rest.c").read_bytes())
            (private / "program").chmod(0o700)
            assert running.enter_context(in_cgroup(path, private / "program")).stdout.readline() == "ready\n"
            (private / "program").unlink()
        with pushing(store, "--rotate", "3s"):
            wait_until(lambda: store.stored, "a profile", 180)
    assert store.services() >= {*cgroups, "kernel", "python3"} and "program" not in store.services()
    for profile in store.profiles(cgroups):
        stacks = [stack for _, labels, stack, _ in profile.samples if labels["state"] == "blocked"]
        assert stacks and all(stack[0] == "_start" and {"rest", "hrtimer_nanosleep"} <= set(stack) for stack in stacks
                              if not stack[0].startswith("[") or stack[0] == "[truncated]"), stacks


@pytest.mark.core
def test_debians_strictest_level_is_named_as_what_stops_the_unit():
    with sysctl("perf_event_paranoid", 3), Pyroscope() as store:
        done = dwell("record", "-a", "--backend", "bpf", *store.options, prefix=as_the_unit(), status=1)
    assert "kernel.perf_event_paranoid=2" in done.stderr


def test_memory_stays_level_through_ten_minutes_of_new_processes_and_cgroups():
    def resident_mb():
        return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{recorder.pid}/status").read_text())[1]) / 1000

    churn = """cd /sys/fs/cgroup/churn; while n=$((n + 1)); do
        mkdir job$n.service; sh -c "echo 0 >job$n.service/cgroup.procs; /bin/true; sleep 0.05"; rmdir job$n.service
    done"""
    with Pyroscope() as store, in_cgroup("churn/loop", "sh", "-c", churn), pushing(store) as recorder:
        sizes_mb = [time.sleep(10) or resident_mb() for _ in range(60)]
    print(f"{len(store.stored)} profiles of {len(store.services())} services; MB each minute: {sizes_mb[5::6]}")
    assert max(sizes_mb[-12:]) <= 1.1 * max(sizes_mb[:12])
    assert len(store.services()) == 101
