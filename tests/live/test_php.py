"""PHP's frames, merged with the native ones, on every back end."""
import contextlib
import glob
import json
import re
import struct
import subprocess
from pathlib import Path

import pytest

import services
from first_screen import first_lines_despite_load
from harness import dwell, started, wait_until, whole_share
from interpreters import assert_collection_has_its_own_time, assert_functions_have_their_own_times, placed_frames
from marks import IS_ARM64
from runtimes import need_runnable, script, versions

READ_CALL = 63 if IS_ARM64 else 0
# The guests have no /etc/alternatives, through which /usr/bin/php leads.
DEBIAN = max(glob.glob("/usr/bin/php[0-9]*"), default="/usr/bin/php")
pytestmark = pytest.mark.runtimes


@pytest.fixture(params=versions("php", DEBIAN))
def php(request):
    return request.param


@pytest.mark.core
@pytest.mark.native_speed
def test_each_function_has_the_time_that_it_measured(php, backend, folder):
    need_runnable(php, backend)
    assert_functions_have_their_own_times(backend.record(folder, "--", php, "-n", script("php/phases.php")), backend)


@pytest.mark.backends("bpf")
def test_functions_that_the_jit_compiled_have_their_times_and_whole_stacks(php, backend, folder):
    command = [php, "-dopcache.enable_cli=1", "-dopcache.jit=tracing", "-dopcache.jit_buffer_size=8M"]
    if subprocess.run([*command, "-r", "exit(opcache_get_status()['jit']['on'] ? 0 : 1);"],
                      capture_output=True).returncode:
        pytest.skip("this build has no JIT")
    recording = backend.record(folder, "--", *command, script("php/phases.php"))
    assert_functions_have_their_own_times(recording, backend)
    assert whole_share(recording.folded("--focus", r"phases\.php")) > 0.99


@pytest.mark.core
def test_a_blocked_process_has_the_frames_and_lines_that_php_reports(php):
    with started(php, "-n", script("php/blocked.php"), stdin=subprocess.PIPE) as process:
        expected = json.loads(process.stdout.readline())
        wait_until(lambda: Path(f"/proc/{process.pid}/syscall").read_text().startswith(f"{READ_CALL} "), "its read")
        thread, = json.loads(dwell("stacks", "--json", "-p", process.pid).stdout)["threads"]
    assert placed_frames(thread) == expected
    assert thread["stack"][-1] != "[truncated]"


@pytest.mark.backends("bpf", "perf", "poll")
def test_code_that_takes_the_place_of_freed_code_has_its_own_name(php, backend, folder):
    need_runnable(php, backend)
    seen = set()
    for stack in backend.record(folder, "-F", 10000, "--", php, "-n", script("php/churn.php"), 0.7).folded():
        made = re.findall(r"\((outer|inner)_(\d+)\)_\[j]", ";".join(stack))
        assert [kind for kind, _ in made] == ["outer", "inner"][:len(made)], stack
        assert len({number for _, number in made}) <= 1, stack
        seen |= {number for _, number in made}
    assert len(seen) > 20


@pytest.mark.backends("bpf")
def test_garbage_collection_is_named(php, backend, folder):
    recording = backend.record(folder, "--", php, "-n", script("php/garbage.php"))
    assert_collection_has_its_own_time(recording, "running,runnable")


def fastcgi_request(**parameters):
    """One that keeps its connection."""
    def record(kind, content):
        return struct.pack(">BBHHH", 1, kind, 1, len(content), 0) + content

    pairs = b"".join(bytes([len(name), len(value)]) + (name + value).encode() for name, value in parameters.items())
    return record(1, struct.pack(">HB5x", 1, 1)) + record(4, pairs) + record(4, b"") + record(5, b"")


@contextlib.contextmanager
def loaded_fpm(folder, fault):
    """Four of its eight workers have a client."""
    program = (glob.glob("/usr/sbin/php-fpm*") or [services.program("php-fpm")])[0]
    port, end_of_request = services.free_port(), struct.pack(">BBHHH8x", 1, 3, 1, 8, 0)[:13]
    page = folder / "service.php"
    page.write_text(script("php/service.php").read_text())
    (folder / "fpm.conf").write_text(f"error_log = log\n[shop]\nlisten = 127.0.0.1:{port}\n"
                                     "pm = static\npm.max_children = 8\n")
    with services.slow_upstream(0.02, b"HTTP/1.0 200 OK\r\n\r\n") as upstream:
        request = fastcgi_request(SCRIPT_FILENAME=str(page), REQUEST_METHOD="GET",
                                  QUERY_STRING=f"fault={fault}&port={upstream}")
        with services.server(folder, lambda: services.accepts(port),
                             program, "-F", "-p", folder, "-y", "fpm.conf") as master:
            with services.clients(1 if fault == "hashing" else 4, port, request, end_of_request + bytes(3), 0.01):
                yield master, upstream


@pytest.mark.backends("bpf", "poll")
@pytest.mark.parametrize("fault, cause", [("upstream", r"127\.0\.0\.1:{} in Shop\\Prices::fetch \(service\.php\)"),
                                          ("file_lock", r"lock.* in Shop\\open_session \(service\.php\)"),
                                          ("hashing", r"running.* in password_hash under Shop\\check_password ")])
def test_the_first_lines_name_the_cause_planted_in_php_fpm(backend, folder, fault, cause):
    with loaded_fpm(folder, fault) as (master, upstream):
        recording = backend.record(folder, "-p", master.pid, "--children", "--for", 1)
    assert re.search(cause.format(upstream), " ".join(first_lines_despite_load(recording).split()))


@pytest.mark.backends("bpf", "poll")
def test_an_unknown_version_is_said_and_its_stacks_are_not_whole(backend, folder):
    program = folder / "php"
    program.write_bytes(re.sub(rb"(?<=X-Powered-By: PHP/)8", b"9", Path(DEBIAN).read_bytes()))
    program.chmod(0o755)
    recording = backend.record(folder, "--", program, "-n", "-r", "usleep(300000);")
    assert re.search(r"is PHP 9\.\d, whose frames dwell cannot read", recording.stderr)
    assert whole_share(recording.folded("--focus", "^execute_ex$")) == 0
