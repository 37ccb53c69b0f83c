"""Fetches Debian's kernels into the build folder, without installing them, and packs a first file system."""
import lzma
import re
import shutil
import subprocess
import sys
from pathlib import Path

META_PACKAGES = {"6.1": "linux-image-amd64", "6.12": "linux-image-6.12-amd64"}
MODULES = ["virtio_pci", "9pnet_virtio", "9p"]
# Of fs/, 9p needs netfs, and in older kernels fscache. tar fails on a pattern that matches nothing.
UNPACKED = ["./boot/vmlinuz-*", "*/drivers/virtio/*", "*/net/9p/*", "*/fs/[9fn][pse]*"]
LINKS = ["bin", "sbin", "lib", "lib32", "lib64"]
ACCOUNTS = {"passwd": "root:x:0:0::/tmp:/bin/sh\nnobody:x:65534:65534::/nonexistent:/bin/sh\n",
            "group": "root:x:0:\nnogroup:x:65534:\n"}


def current_package(meta_package):
    listing = subprocess.run(["apt-cache", "depends", meta_package], capture_output=True, text=True).stdout
    found = re.search(r": (linux-image-\d\S+)", listing)
    if not found:
        sys.exit(f"apt does not know {meta_package}; add Debian 12's security updates to its sources")
    return found[1]


def fetch_kernel(series, cache):
    """The folder that holds the unpacked kernel."""
    package = current_package(META_PACKAGES[series])
    folder, partial = cache / package, cache / f"{package}.partial"
    if folder.exists():
        return folder
    print(f"Downloading {package} into {cache}", flush=True)
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    download = subprocess.run(["apt-get", "download", package], cwd=partial, capture_output=True, text=True)
    if download.returncode:
        sys.exit(f"{download.stderr}cannot download {package}; run `apt-get update` and try again")
    archive, = partial.glob("*.deb")
    with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", archive], stdout=subprocess.PIPE) as unpacker:
        subprocess.run(["tar", "-x", "--wildcards", *UNPACKED], stdin=unpacker.stdout,
                       cwd=partial, check=True)
    archive.unlink()
    return partial.rename(folder)


def load_order(names, files, ordered):
    """Adds each module to `ordered` after those that it needs. One without a file is built in."""
    for name in (name.replace("-", "_") for name in names):
        if name in files and name not in ordered:
            module = files[name].read_bytes()
            module = lzma.decompress(module) if files[name].suffix == ".xz" else module
            load_order(re.search(rb"depends=([^\0]*)", module)[1].decode().split(","), files, ordered)
            ordered[name] = module
    return ordered


def pack_initramfs(kernel, staging):
    """Returns an archive with just enough to mount the host's /usr and start the tests."""
    for name in ("modules", "etc"):
        (staging / name).mkdir(parents=True)
    files = {path.name.split(".")[0].replace("-", "_"): path for path in kernel.rglob("*.ko*")}
    for position, (name, module) in enumerate(load_order(MODULES, files, {}).items()):
        (staging / "modules" / f"{position:02}-{name}.ko").write_bytes(module)
    for name, text in ACCOUNTS.items():
        (staging / "etc" / name).write_text(text)
    for name in LINKS:
        (staging / name).symlink_to(f"usr/{name}")
    shutil.copy("/etc/ld.so.cache", staging / "etc")
    shutil.copy(shutil.which("busybox"), staging)
    shutil.copy(Path(__file__).with_name("init"), staging)
    archive = staging.with_suffix(".cpio")
    listing = "".join(f"{path.relative_to(staging)}\n" for path in sorted(staging.rglob("*")))
    subprocess.run(["cpio", "--quiet", "-o", "-H", "newc", "-R", "0:0", "-O", archive], input=listing,
                   text=True, cwd=staging, check=True)
    return archive
