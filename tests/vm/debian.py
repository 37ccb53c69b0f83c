"""Downloads and unpacks Debian's packages of any architecture, without changing the machine's own."""
import getpass
import platform
import re
import subprocess
import sys
import time
from pathlib import Path

HOST = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
# Debian's mirrors drop a package soon after its next version arrives.
LISTS_SECONDS_MAX = 3600


def listed_packages(*sections):
    """Those of packages.txt."""
    lines = (Path(__file__).resolve().parents[2] / "packages.txt").read_text().splitlines()
    return [name for line in lines if line.partition(":")[0] in sections for name in line.partition(":")[2].split()]


def checked(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, **options)
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}{command[0]} failed")
    return done.stdout


class Apt:
    """apt for a machine that has nothing installed, with those of this machine's sources that are Debian's."""

    def __init__(self, architecture, cache):
        self.folder = cache / f"apt-{architecture}"
        settings = {"APT::Architecture": architecture, "APT::Architectures": architecture,
                    "APT::Sandbox::User": getpass.getuser(), "APT::Install-Recommends": "false",
                    "Acquire::Retries": 3, "Acquire::Languages": "none", "Dir::State::status": "/dev/null",
                    "Dir::State": self.folder, "Dir::Cache": self.folder, "Dir::Cache::pkgcache": "pkgcache.bin",
                    "Dir::Etc::sourcelist": self.folder / "sources.list", "Dir::Etc::sourceparts": "/dev/null",
                    "Dir::Etc::preferencesparts": "/dev/null"}
        self.options = [f"-o{name}={value}" for name, value in settings.items()]
        updated = self.folder / "updated"
        if not updated.exists() or time.time() - updated.stat().st_mtime > LISTS_SECONDS_MAX:
            self.update()
            updated.touch()

    def update(self):
        sources = checked(["apt-get", "indextargets", "--format", "deb $(REPO_URI) $(RELEASE) $(COMPONENT)",
                           "Created-By: Packages", "Origin: Debian"])
        if not sources:
            sys.exit("apt knows none of Debian's sources; run `apt-get update` and try again")
        (self.folder / "lists/partial").mkdir(parents=True, exist_ok=True)
        (self.folder / "sources.list").write_text("".join(sorted(set(sources.splitlines(keepends=True)))))
        self.run("apt-get", "update", "--error-on=any")

    def run(self, program, *arguments, **options):
        return checked([program, *self.options, *arguments], **options)

    def with_dependencies(self, packages):
        return re.findall(r"^Inst (\S+)", self.run("apt-get", "--simulate", "install", *packages), re.MULTILINE)

    def download(self, packages, folder):
        """Returns the archives."""
        if packages:
            self.run("apt-get", "download", *packages, cwd=folder)
        return sorted(Path(folder).glob("*.deb"))


def unpack(archive, folder, *tar_options):
    """Returns the paths that were unpacked, each from the folder with a leading slash."""
    with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", archive], stdout=subprocess.PIPE) as reader:
        listing = subprocess.check_output(["tar", "-xv", "--keep-directory-symlink", "--no-same-owner", *tar_options],
                                          stdin=reader.stdout, cwd=folder, text=True)
    if reader.returncode:
        sys.exit(f"cannot read {archive}")
    return [path.removeprefix(".").rstrip("/") for path in listing.splitlines() if path != "./"]
