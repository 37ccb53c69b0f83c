"""Fetches Debian's kernels into the build folder, without installing them, and packs a first file system."""
import fcntl
import lzma
import re
import shutil
import subprocess
import sys
from pathlib import Path

from vm import compilers, cross
from vm.debian import HOST, Apt, unpack

META_PACKAGES = {
    "amd64": {"6.1": "linux-image-amd64", "6.12": "linux-image-6.12-amd64"},
    "arm64": {"6.1": "linux-image-arm64", "6.12": "linux-image-6.12-arm64", "6.12-16k": "linux-image-6.12-arm64-16k"},
}
MODULES = ["virtio_pci", "9pnet_virtio", "9p"]
# Of fs/, 9p needs netfs, and in older kernels fscache. tar fails on a pattern that matches nothing.
UNPACKED = ["./boot/vmlinuz-*", "*/drivers/virtio/*", "*/net/9p/*", "*/fs/[9fn][pse]*"]
LINKS = ["bin", "sbin", "lib", "lib32", "lib64"]
ACCOUNTS = {"passwd": "root:x:0:0::/tmp:/bin/sh\nnobody:x:65534:65534::/nonexistent:/bin/sh\n",
            "group": "root:x:0:\nnogroup:x:65534:\n"}


def current_package(apt, meta_package):
    found = re.search(r": (linux-image-\d\S+)", apt.run("apt-cache", "depends", meta_package))
    if not found:
        sys.exit(f"apt does not know {meta_package}; add Debian 12's security updates to its sources")
    return found[1]


def fetch_kernel(architecture, series):
    """The folder that holds the unpacked kernel."""
    cross.CACHE.mkdir(parents=True, exist_ok=True)
    with open(cross.CACHE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        apt = Apt(architecture, cross.CACHE)
        package = current_package(apt, META_PACKAGES[architecture][series])
        folder, partial = cross.CACHE / package, cross.CACHE / f"{package}.partial"
        if folder.exists():
            return folder
        print(f"Downloading {package} into {cross.CACHE}", flush=True)
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        archive, = apt.download([package], partial)
        unpack(archive, partial, "--wildcards", *UNPACKED)
        archive.unlink()
        return partial.rename(folder)


def system_root(architecture):
    """Where a guest's programs come from."""
    return Path("/") if architecture == HOST else cross.ROOT


def load_order(names, files, ordered):
    """Adds each module to `ordered` after those that it needs. One without a file is built in."""
    for name in (name.replace("-", "_") for name in names):
        if name in files and name not in ordered:
            module = files[name].read_bytes()
            module = lzma.decompress(module) if files[name].suffix == ".xz" else module
            load_order(re.search(rb"depends=([^\0]*)", module)[1].decode().split(","), files, ordered)
            ordered[name] = module
    return ordered


def pack_initramfs(architecture, kernel, staging):
    """Returns an archive with just enough to mount the system's /usr and start the tests."""
    for name in ("modules", "etc", "compilers"):
        (staging / name).mkdir(parents=True)
    if architecture == HOST:
        shutil.copy("/etc/ld.so.cache", staging / "etc")
        shutil.copy(shutil.which("busybox"), staging)
    else:
        shutil.copytree(cross.ROOT / "etc", staging / "etc", symlinks=True, dirs_exist_ok=True)
        shutil.copy(cross.ROOT / "bin/busybox", staging)
    for name in compilers.offered(architecture):
        (staging / "compilers" / name).symlink_to("/source/tests/vm/on-host")
    files = {path.name.split(".")[0].replace("-", "_"): path for path in kernel.rglob("*.ko*")}
    for position, (name, module) in enumerate(load_order(MODULES, files, {}).items()):
        (staging / "modules" / f"{position:02}-{name}.ko").write_bytes(module)
    for name, text in ACCOUNTS.items():
        (staging / "etc" / name).write_text(text)
    for name in LINKS:
        (staging / name).symlink_to(f"usr/{name}")
    shutil.copy(Path(__file__).with_name("init"), staging)
    archive = staging.with_suffix(".cpio")
    listing = "".join(f"{path.relative_to(staging)}\n" for path in sorted(staging.rglob("*")))
    subprocess.run(["cpio", "--quiet", "-o", "-H", "newc", "-R", "0:0", "-O", archive], input=listing,
                   text=True, cwd=staging, check=True)
    return archive
