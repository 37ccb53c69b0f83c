"""Unpacks a Debian root for arm64 and a compiler for it, which cross builds and the arm64 guests use."""
import argparse
import fcntl
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from vm.debian import HOST, Apt, checked, listed_packages, unpack

CACHE = (Path(__file__).resolve().parents[2] / "build/vm").resolve()
FOLDER = CACHE / "arm64"
ROOT, COMPILER, TOOLS = FOLDER / "root", FOLDER / "compiler", FOLDER / "bin"
# What is unpacked, in the form that `dpkg-query --admindir` reads.
DATABASE = FOLDER / "dpkg"
TRIPLET = "aarch64-linux-gnu"
COMPILERS = ["gcc", "g++"]
BINUTILS = ["ar", "nm", "objcopy", "objdump", "readelf", "strip"]
LINKERS = ["ld.lld", "ld.mold"]  # The host's link for any architecture.
UNUSED = ["--exclude=./usr/share/man", "--exclude=./usr/share/locale", "--exclude=./usr/share/info"]


def unpack_missing(apt, packages, folder):
    def unpack_one(archive):
        paths = unpack(archive, folder, *UNUSED)
        entry = DATABASE / "info" / archive.name.split("_")[0]
        entry.with_name(f"{entry.name}.list").write_text("".join(f"{path}\n" for path in paths))
        fields = checked(["dpkg-deb", "--field", archive, "Package", "Version", "Source", "Architecture",
                          "Maintainer", "Description"])
        entry.with_name(f"{entry.name}.status").write_text(f"{fields}Status: install ok installed\n\n")
        (done / entry.name).touch()

    done = folder / ".unpacked"  # The root and the compiler have packages of the same name.
    done.mkdir(exist_ok=True)
    missing = [name for name in packages if not (done / name).exists()]
    with tempfile.TemporaryDirectory(dir=FOLDER) as downloads, ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(unpack_one, apt.download(missing, downloads)))


def make_links_relative():
    """The host's linker would follow an absolute link out of the root."""
    for folder, folders, files in os.walk(ROOT):
        for link in (Path(folder, name) for name in folders + files):
            if link.is_symlink() and link.readlink().is_absolute():
                target = os.path.relpath(ROOT / link.readlink().relative_to("/"), folder)
                link.unlink()
                link.symlink_to(target)


def link_alternatives():
    """Makes the links that the packages' installation scripts would."""
    for name, pattern in {"awk": "mawk", "php": "php[0-9]*", "java": "../lib/jvm/java-*/bin/java"}.items():
        link = ROOT / "usr/bin" / name
        for target in sorted(link.parent.glob(pattern)):
            if not link.is_symlink():
                link.symlink_to(target.relative_to(link.parent))
    if not (ROOT / "usr/bin/go").is_symlink():  # Tests name Debian's Go by its path.
        (ROOT / "usr/bin/go").symlink_to("../../compilers/go")


def compile_python():
    """An emulated CPU takes a minute to compile pytest. Bytecode is the same on every architecture."""
    subprocess.run([sys.executable, "-m", "compileall", "-qq", "-j0", "-s", ROOT, "-p", "/",
                    *ROOT.glob("usr/lib/python3*")], check=False)


def add_to_root(packages):
    for name in ("bin", "sbin", "lib"):
        (ROOT / "usr" / name).mkdir(parents=True, exist_ok=True)
        if not (ROOT / name).is_symlink():
            (ROOT / name).symlink_to(f"usr/{name}")
    apt = Apt("arm64", CACHE)
    unpack_missing(apt, apt.with_dependencies(packages), ROOT)
    make_links_relative()
    link_alternatives()
    compile_python()


def add_compiler():
    """Debian's cross gcc cannot be installed beside gcc-multilib. It runs on the libraries of the host's gcc."""
    COMPILER.mkdir(exist_ok=True)
    apt = Apt(HOST, CACHE)
    # The C library and the kernel's headers come from the root.
    packages = [name for name in apt.with_dependencies([f"{name}-{TRIPLET}" for name in COMPILERS])
                if (TRIPLET in name or "-cross" in name) and not name.startswith(("libc6", "linux-libc"))]
    unpack_missing(apt, packages, COMPILER)


def write_if_changed(path, text):
    if not path.exists() or path.read_text() != text:
        path.write_text(text)


def write_tool(name, command):
    libraries = COMPILER / f"usr/lib/{platform.machine()}-linux-gnu"
    write_if_changed(TOOLS / name, f"#!/bin/sh\nexport LD_LIBRARY_PATH={shlex.quote(str(libraries))}\n"
                                   f'exec {shlex.join(command)} "$@"\n')
    (TOOLS / name).chmod(0o755)


def write_musl_compiler():
    """musl's settings for gcc name its folders as they are on an arm64 machine."""
    original, specs = ROOT / "usr/lib/aarch64-linux-musl/musl-gcc.specs", FOLDER / "musl-gcc.specs"
    if original.exists():
        write_if_changed(specs, original.read_text().replace("/usr/", f"{ROOT}/usr/"))
        write_tool("musl-gcc", [f"{TOOLS}/gcc", f"-specs={specs}"])


def write_tools():
    """With TOOLS first on the PATH, `gcc` builds for arm64."""
    TOOLS.mkdir(exist_ok=True)
    for name in COMPILERS + BINUTILS:
        write_tool(name, [f"{COMPILER}/usr/bin/{TRIPLET}-{name}"] + [f"--sysroot={ROOT}"] * (name in COMPILERS))
    for name in filter(shutil.which, LINKERS):
        write_tool(f"{TRIPLET}-{name}", [shutil.which(name)])
    write_musl_compiler()
    if clang := shutil.which("clang"):
        write_tool("clang", [clang, f"--target={TRIPLET}", f"--sysroot={ROOT}", f"--gcc-toolchain={COMPILER}/usr",
                             "-fuse-ld=lld", "-Wno-unused-command-line-argument"])
    write_if_changed(FOLDER / "meson.ini", f"""\
[binaries]
c = {["ccache"] * bool(shutil.which("ccache")) + [f"{TOOLS}/gcc"]}
ar = '{TOOLS}/ar'
strip = '{TOOLS}/strip'
pkgconfig = 'pkg-config'

[properties]
sys_root = '{ROOT}'
pkg_config_libdir = ['{ROOT}/usr/lib/{TRIPLET}/pkgconfig', '{ROOT}/usr/share/pkgconfig']

[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
""")


def prepare(*sections):
    """Adds to the root what it lacks of these sections of packages.txt."""
    (DATABASE / "info").mkdir(parents=True, exist_ok=True)
    requested = FOLDER / "requested"
    with open(CACHE / "lock", "w") as lock, ThreadPoolExecutor() as pool:
        fcntl.flock(lock, fcntl.LOCK_EX)
        jobs = [] if (FOLDER / "meson.ini").exists() else [pool.submit(add_compiler)]
        present = set(requested.read_text().split()) if requested.exists() else set()
        if missing := set(listed_packages(*sections)) - present:
            print(f"Unpacking into {ROOT}: {' '.join(sorted(missing))}", file=sys.stderr, flush=True)
            add_to_root(sorted(missing))
            requested.write_text("\n".join(sorted(present | missing)))
        for job in jobs:
            job.result()
        write_if_changed(DATABASE / "status", "".join(map(Path.read_text, sorted(DATABASE.glob("info/*.status")))))
        write_tools()


def main():
    parser = argparse.ArgumentParser(prog="scripts/arm64-root", description=__doc__)
    parser.add_argument("section", nargs="+", help="of packages.txt")
    prepare(*parser.parse_args().section)


if __name__ == "__main__":
    main()
