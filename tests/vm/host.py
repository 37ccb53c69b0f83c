"""Boots Debian's kernels under QEMU, without KVM, and runs tests in them. Other arguments go to pytest."""
import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import BUILD, ROOT, workload
from vm.image import META_PACKAGES, fetch_kernel, pack_initramfs

TOOLS = {"qemu-system-x86_64": "qemu-system-x86", "busybox": "busybox-static", "cpio": "cpio"}
GUEST_SECONDS_MAX = 1200
# Two CPUs stay offline for the tests that bring them up. `dwell_guest` lets tests change the whole machine.
KERNEL_OPTIONS = "console=ttyS0 quiet loglevel=3 panic=-1 maxcpus=2 mitigations=off tsc=reliable dwell_guest"
COMPILING = threading.Lock()


def core_tests():
    """Collecting every live test would take the guest longer than running the few that it needs."""
    files = [path for path in sorted((ROOT / "tests/live").glob("test_*.py"))
             if "mark.core" in path.read_text()]
    return ["-m", "core", "tests/vm", *(str(path.relative_to(ROOT)) for path in files)]


def qemu_command(kernel, initramfs, exchange, lockdown):
    # With a thread for each CPU, QEMU 7.2 can go on running kernel code that another CPU has patched.
    command = ["qemu-system-x86_64", "-accel", "tcg,thread=single", "-cpu", "Nehalem", "-smp", "4",
               "-m", "1536", "-nodefaults", "-display", "none", "-no-reboot", "-serial", "stdio",
               "-kernel", next(kernel.glob("boot/vmlinuz-*")), "-initrd", initramfs,
               "-append", KERNEL_OPTIONS + (" lockdown=confidentiality" if lockdown else "")]
    for tag, path in {"usr": "/usr", "source": ROOT, "build": BUILD.resolve(), "exchange": exchange}.items():
        access = "off" if path == exchange else "on"
        command += ["-virtfs", f"local,path={str(path).replace(',', ',,')},mount_tag={tag},readonly={access},"
                               "security_model=none,multidevs=remap"]
    return command


def build_requested_workloads(exchange):
    for request in exchange.glob("*.request"):
        source, flags, compiler = json.loads(request.read_text())
        reply = request.rename(request.with_suffix(".taken")).with_suffix(".partial")
        reply.mkdir(mode=0o755)
        with COMPILING:
            shutil.copy(workload(source, tuple(flags), compiler), reply)
        reply.rename(reply.with_suffix(".reply"))


def relay(series, console):
    for line in console:
        if line.strip():
            print(f"[{series}] {line.decode(errors='replace').rstrip()}\n", end="", flush=True)


def serve(qemu, exchange):
    """Returns whether the guest ended by itself."""
    deadline = time.monotonic() + GUEST_SECONDS_MAX
    try:
        while qemu.poll() is None and time.monotonic() < deadline:
            build_requested_workloads(exchange)
            time.sleep(0.05)
        return qemu.poll() is not None
    finally:
        qemu.kill()


def run_guest(series, arguments, lockdown):
    """Returns what went wrong, or None."""
    kernel = fetch_kernel(series, BUILD.resolve() / "vm")
    with tempfile.TemporaryDirectory(prefix="dwell-vm-") as scratch:
        exchange = Path(scratch, "exchange")
        exchange.mkdir()
        (exchange / "arguments").write_text(json.dumps(arguments))
        command = qemu_command(kernel, pack_initramfs(kernel, Path(scratch, "root")), exchange, lockdown)
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as qemu:
            printer = threading.Thread(target=relay, args=(series, qemu.stdout))
            printer.start()
            ended = serve(qemu, exchange)
            printer.join()
        if not (exchange / "status").exists():
            return "the guest crashed" if ended else f"the guest ran for more than {GUEST_SECONDS_MAX} s"
        return None if (exchange / "status").read_text() == "0" else "tests failed"


def main():
    parser = argparse.ArgumentParser(prog="scripts/vm-test", description=__doc__, allow_abbrev=False)
    parser.add_argument("--kernel", choices=META_PACKAGES, action="append", help="default: all")
    parser.add_argument("--lockdown", action="store_true", help="boot with lockdown=confidentiality")
    options, arguments = parser.parse_known_args()
    missing = [package for tool, package in TOOLS.items() if not shutil.which(tool)]
    if missing:
        sys.exit(f"install {' '.join(missing)}, or run `./dev test --vm`")
    runs = [(arguments, options.lockdown)]
    if not any(argument.startswith("tests/") for argument in arguments):
        runs = [] if options.lockdown else [(core_tests() + arguments, False)]
        if options.lockdown or not arguments:
            runs.append((["tests/vm/test_lockdown.py", *arguments], True))
    kernels = options.kernel or list(META_PACKAGES)
    problems = {}
    for chosen, lockdown in runs:
        with ThreadPoolExecutor() as guests:
            for series in kernels:
                problems[series + " in lockdown" * lockdown] = guests.submit(run_guest, series, chosen, lockdown)
    for guest, problem in problems.items():
        print(f"Linux {guest}: {problem.result() or 'passed'}")
    return 1 if any(problem.result() for problem in problems.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
