"""Runs on the host the compilers that a guest asks for. tests/vm/on-host is the guest's side."""
import os
import re
import shutil
import subprocess
import threading

from vm import cross
from vm.debian import HOST

# One at a time, so that compiling leaves the guests a CPU.
COMPILING = threading.Lock()


def offered(architecture):
    names = ["gcc", "g++", "go", "javac"]
    names += [name for name in ("clang", "musl-gcc", "rustc") if architecture == HOST or (cross.TOOLS / name).exists()]
    return [name for name in names if shutil.which(name, path=environment(architecture)["PATH"])]


def environment(architecture):
    if architecture == HOST:
        return dict(os.environ)
    return {**os.environ, "PATH": f"{cross.TOOLS}:{os.environ['PATH']}", "GOARCH": architecture}


def on_host(word, folders):
    """Turns a path of the guest's, alone or after -I or -L, into the host's."""
    found = re.fullmatch(r"(-[IL]|)/([^/]+)(.*)", word)
    return f"{found[1]}{folders[found[2]]}{found[3]}" if found and found[2] in folders else word


def serve_requests(architecture, shares):
    for request in shares["exchange"].glob("*.request"):
        job = request.with_suffix("")
        words = os.fsdecode(request.read_bytes()).split("\0")[:-1]
        request.unlink()
        folder, cgo, *command = (on_host(word, {**shares, "tmp": job / "tmp"}) for word in words)
        inputs = {path: path.stat().st_mtime_ns for path in job.glob("tmp/**/*") if path.is_file()}
        with COMPILING, open(job / "stdout", "w") as stdout, open(job / "stderr", "w") as stderr:
            done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr,
                                  env={**environment(architecture), "CGO_ENABLED": cgo})
        for path, modified_ns in inputs.items():
            if path.exists() and path.stat().st_mtime_ns == modified_ns:
                path.unlink()
        (job / "draft").write_text(f"{done.returncode % 256}\n")
        (job / "draft").rename(job / "status")
