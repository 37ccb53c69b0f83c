"""Each release of Go, whose table of functions moves about from one to the next."""
import os
import subprocess

import pytest

from harness import WORKLOADS, weight_in, whole_share
from runtimes import versions

pytestmark = pytest.mark.runtimes

LINKINGS = {
    "plain": [],
    "stripped": ["-ldflags=-s -w"],
    "stripped-pie": ["-buildmode=pie", "-ldflags=-s -w"],
}


@pytest.fixture(params=versions("go", "/usr/bin/go"))
def go(request):
    if not request.param.exists():
        pytest.skip("Go is not installed")
    return request.param


@pytest.mark.backends("bpf")
@pytest.mark.parametrize("linking", LINKINGS)
def test_inlined_calls_have_their_frames_and_their_lines(go, linking, backend, folder):
    source = WORKLOADS / "inlined_call.go"
    # Go writes its usage counters to the folder of settings.
    settings = {"GOTOOLCHAIN": "local", "GOFLAGS": "", "CGO_ENABLED": "0", "XDG_CONFIG_HOME": str(folder)}
    subprocess.run([go, "build", "-o", folder / "program", *LINKINGS[linking], source], check=True,
                   env={**os.environ, **settings})
    recording = backend.record(folder, "--", folder / "program")
    stacks = recording.folded("--state", "running")
    burning = {stack: weight for stack, weight in stacks.items() if "main.burn" in stack}
    assert whole_share(burning) > 0.99
    assert weight_in(burning, "main.main", "main.outer", "main.inlined_[i]", "main.burn") == sum(burning.values())
    call = source.read_text().splitlines().index("\t\tinlined(2000000)") + 1
    assert f"inlined_call.go:{call}" in recording.read("report", "--lines", "main.outer").replace(" ", "")
