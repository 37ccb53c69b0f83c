"""Boots Debian's kernels under QEMU, without KVM, and runs tests in them. Other arguments go to pytest."""
import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from vm import compilers, cross
from vm.debian import HOST
from vm.image import META_PACKAGES, fetch_kernel, pack_initramfs, system_root

ROOT = Path(__file__).resolve().parents[2]
DEFAULT_KERNELS = ["6.1", "6.12"]
GUEST_SECONDS_MAX = {"amd64": 1200, "arm64": 3600}
# Two CPUs stay offline for the tests that bring them up. `dwell_guest` lets tests change the whole machine.
KERNEL_OPTIONS = "quiet loglevel=3 panic=-1 maxcpus=2 mitigations=off dwell_guest"
MACHINES = {
    "amd64": (["qemu-system-x86_64", "-cpu", "Nehalem"], "console=ttyS0 tsc=reliable"),
    # QEMU's own algorithm for pointer authentication is many times faster to emulate than the standard one.
    "arm64": (["qemu-system-aarch64", "-machine", "virt,gic-version=3",
               "-cpu", "max,pauth-impdef=on,sve=off,sme=off,pmu=off"], "console=ttyAMA0 cryptomgr.notests"),
}


@dataclass(frozen=True)
class Guest:
    architecture: str
    series: str
    lockdown: bool

    def __str__(self):
        return f"Linux {self.series} on {self.architecture}" + " in lockdown" * self.lockdown


def marked_tests(architecture):
    """Collecting every live test would take the guest longer than running the few that it needs."""
    marks = ["core", "arm64"] if architecture == "arm64" else ["core"]
    files = [path for path in sorted((ROOT / "tests/live").glob("test_*.py"))
             if any(f"mark.{mark}" in path.read_text() for mark in marks)]
    return ["-m", " or ".join(marks), "tests/vm", *(str(path.relative_to(ROOT)) for path in files)]


def shared_folders(architecture, exchange):
    """By the name that each has in the guest's root."""
    build = os.environ.get("DWELL_BUILD", ROOT / "build" / ("" if architecture == HOST else architecture))
    return {"usr": system_root(architecture) / "usr", "source": ROOT, "build": Path(build).resolve(),
            "exchange": exchange}


def qemu_command(guest, kernel, initramfs, shares):
    machine, options = MACHINES[guest.architecture]
    # With a thread for each CPU, QEMU 7.2 can go on running kernel code that another CPU has patched.
    command = [*machine, "-accel", "tcg,thread=single", "-smp", "4",
               "-m", "1536", "-nodefaults", "-display", "none", "-no-reboot", "-serial", "stdio",
               "-kernel", next(kernel.glob("boot/vmlinuz-*")), "-initrd", initramfs,
               "-append", f"{options} {KERNEL_OPTIONS}" + " lockdown=confidentiality" * guest.lockdown]
    for tag, path in shares.items():
        access = "off" if tag == "exchange" else "on"
        command += ["-virtfs", f"local,path={str(path).replace(',', ',,')},mount_tag={tag},readonly={access},"
                               "security_model=none,multidevs=remap"]
    return command


def relay(series, console):
    for line in console:
        if line.strip():
            print(f"[{series}] {line.decode(errors='replace').rstrip()}\n", end="", flush=True)


def serve(qemu, architecture, shares):
    """Returns whether the guest ended by itself."""
    deadline = time.monotonic() + GUEST_SECONDS_MAX[architecture]
    try:
        while qemu.poll() is None and time.monotonic() < deadline:
            compilers.serve_requests(architecture, shares)
            time.sleep(0.05)
        return qemu.poll() is not None
    finally:
        qemu.kill()


def run_guest(guest, script):
    """Runs a shell script in the guest. Returns what went wrong, or None."""
    kernel = fetch_kernel(guest.architecture, guest.series)
    with tempfile.TemporaryDirectory(prefix="dwell-vm-") as scratch:
        exchange = Path(scratch, "exchange")
        exchange.mkdir()
        (exchange / "command").write_text(script)
        shares = shared_folders(guest.architecture, exchange)
        initramfs = pack_initramfs(guest.architecture, kernel, Path(scratch, "root"))
        with subprocess.Popen(qemu_command(guest, kernel, initramfs, shares), stdin=subprocess.DEVNULL,
                              stdout=subprocess.PIPE) as qemu:
            printer = threading.Thread(target=relay, args=(guest.series, qemu.stdout))
            printer.start()
            ended = serve(qemu, guest.architecture, shares)
            printer.join()
        if not (exchange / "status").exists():
            limit = GUEST_SECONDS_MAX[guest.architecture]
            return "the guest crashed" if ended else f"the guest ran for more than {limit} s"
        status = int((exchange / "status").read_text())
        return f"failed with status {status}" if status else None


def planned_runs(options, arguments):
    """A script for each boot, and whether that boot is in lockdown."""
    if options.run:
        return [(options.run, options.lockdown)]
    runs = [(arguments, options.lockdown)]
    if not any(argument.startswith("tests/") for argument in arguments):
        runs = [] if options.lockdown else [(marked_tests(options.arch) + arguments, False)]
        if options.lockdown or not arguments:
            runs.append((["tests/vm/test_lockdown.py", *arguments], True))
    return [(shlex.join(["/usr/bin/python3", "-m", "vm.guest", *chosen]), lockdown) for chosen, lockdown in runs]


def parse_arguments():
    parser = argparse.ArgumentParser(prog="scripts/vm-test", description=__doc__, allow_abbrev=False)
    parser.add_argument("--arch", choices=sorted({HOST, "arm64"}), default=HOST, help="default: this machine's")
    parser.add_argument("--kernel", choices=META_PACKAGES["arm64"], action="append",
                        help=f"default: {' and '.join(DEFAULT_KERNELS)}")
    parser.add_argument("--lockdown", action="store_true", help="boot with lockdown=confidentiality")
    parser.add_argument("--small-root", action="store_true",
                        help="for another architecture, do not fetch Java, Ruby and the other programs to profile")
    parser.add_argument("--run", metavar="SCRIPT", help="run these shell commands instead of pytest")
    options, arguments = parser.parse_known_args()
    for series in set(options.kernel or []) - set(META_PACKAGES[options.arch]):
        parser.error(f"there is no kernel {series} for {options.arch}")
    return options, arguments


def main():
    options, arguments = parse_arguments()
    missing = [tool for tool in (MACHINES[options.arch][0][0], "busybox", "cpio") if not shutil.which(tool)]
    if missing:
        sys.exit(f"install {' and '.join(missing)}, or run `./dev test --vm --arch {options.arch}`")
    if options.arch != HOST:
        cross.prepare("libraries", "root", "guest", *([] if options.small_root else ["guest-programs"]))
    problems = {}
    for script, lockdown in planned_runs(options, arguments):
        with ThreadPoolExecutor() as pool:
            for series in options.kernel or DEFAULT_KERNELS:
                guest = Guest(options.arch, series, lockdown)
                problems[guest] = pool.submit(run_guest, guest, script)
    for guest, problem in problems.items():
        print(f"{guest}: {problem.result() or 'passed'}")
    return 1 if any(problem.result() for problem in problems.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
