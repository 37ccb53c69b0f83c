"""The portable file, in a root that holds only BusyBox. It stops linking if a new library has no static build."""
import json
import os
import platform
import shutil
import subprocess
from pathlib import Path

import pytest

from backends import IS_EMULATED
from harness import BUILD, NO_FRAME_POINTERS, ROOT, dwell, workload
from stores import Pyroscope, self_signed

NOBODY = "65534"
USERS = ["0", NOBODY]


@pytest.fixture(scope="module")
def portable():
    if IS_EMULATED:
        built = sorted(BUILD.glob(f"portable/dwell-*-{platform.machine()}"))
        return built[-1] if built else pytest.skip("a guest cannot build it; run `./dev package --portable` first")
    done = subprocess.run([ROOT / "scripts/package-portable"], capture_output=True, text=True)
    if done.returncode and "Failed to fetch" in done.stderr:
        pytest.skip("Debian's source packages cannot be downloaded")
    if "libelf.a is incomplete" in done.stderr:
        pytest.skip(done.stderr)
    assert done.returncode == 0, done.stderr
    return Path(done.stdout.strip())


@pytest.fixture
def inside(portable, folder):
    """Runs a shell command in that root, as the user with the given number."""
    if os.geteuid() != 0:
        pytest.skip("only root can make the root")
    for name in ("bin", "etc", "proc", "sys", "dev", "tmp"):
        (folder / name).mkdir()
    (folder / "tmp").chmod(0o1777)
    shutil.copy(portable, folder / "bin/dwell")
    shutil.copy("/bin/busybox", folder / "bin")
    shutil.copy(workload("spin_and_sleep.c", (*NO_FRAME_POINTERS, "-static")), folder / "bin")
    for name in ("sh", "sleep", "id"):
        (folder / "bin" / name).symlink_to("busybox")
    (folder / "etc/passwd").write_text(f"shop:x:{NOBODY}:{NOBODY}::/tmp:/bin/sh\n")
    (folder / "etc/nsswitch.conf").write_text("passwd: compat systemd\ngroup: compat systemd\nhosts: resolve\n")

    def run(user, command):
        enter = ('for name in proc sys dev; do mount --rbind /$name $name; done; '
                 'exec chroot --userspec="$0:$0" . /bin/sh -ec "cd /tmp; $1"')
        done = subprocess.run(["unshare", "--mount", "sh", "-ec", enter, user, command], cwd=folder,
                              env={"PATH": "/bin:/usr/bin:/usr/sbin"}, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stdout
    return run


def test_it_is_small_and_comes_with_its_libraries_licences(portable):
    assert portable.stat().st_size < 20e6
    licences = Path(f"{portable}.licences.txt").read_text()
    assert all(f"===== {name} " in licences for name in ("glibc", "elfutils", "libbpf", "zydis", "curl", "openssl"))
    assert "GNU LESSER GENERAL PUBLIC LICENSE" in licences


@pytest.mark.parametrize("user", USERS)
def test_it_records_and_reports(inside, user):
    folded = inside(user, "dwell record -- spin_and_sleep >&2; dwell export --format folded")
    assert ";main;" in folded and "nanosleep" in folded


@pytest.mark.parametrize("user", USERS)
def test_it_attaches(inside, user):
    report = json.loads(inside(user, "sleep 100 & dwell record -p $! --for 500ms; "
                                     "dwell stacks -p $! >&2; kill $!; dwell report --json"))
    assert report["threads"][0]["blocked_ns"] > 0.9 * report["threads"][0]["wall_ns"] > 0


@pytest.mark.parametrize("user", USERS)
def test_it_traces(inside, user):
    calls = inside(user, "dwell trace --duration 200 --json -- sleep 0.5 2>&1")
    assert '"clock_nanosleep"' in calls


def test_it_runs_a_command_as_a_user_of_that_root(inside):
    assert inside("0", "dwell record -q --user shop -- id -u") == f"{NOBODY}\n"


def test_it_pushes_over_tls_to_a_server_that_it_knows_by_name(inside, folder):
    (folder / "etc/hosts").write_text("127.0.0.1 localhost\n")
    with Pyroscope(tls=self_signed(folder / "etc", "DNS:localhost")) as store:
        url = store.url.replace("127.0.0.1", "localhost")
        inside("0", f"SSL_CERT_FILE=/etc/certificate.pem dwell record --push {url} -- sleep 0.1")
    assert len(store.stored) == 1


def test_check_says_what_is_left_out(inside):
    assert "This build leaves out: Intel PT; names from debuginfod" in inside("0", "dwell check")


def test_it_has_every_back_end_that_the_usual_build_has(inside):
    def back_ends(answer):
        return {ability["name"]: ability["works"] for ability in json.loads(answer)["abilities"][:3]}
    assert back_ends(inside("0", "dwell check --json")) == back_ends(dwell("check", "--json").stdout)
