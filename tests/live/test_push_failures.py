"""record --push against servers that refuse, fail, hang and restart; TLS and credentials."""
import base64
import os
import re
import subprocess

import pytest

from harness import DWELL, Recording, dwell, started, wait_until
from stores import Collector, Pyroscope, accept, refuse, self_signed, store_and_crash, store_and_hang

SECRET = "s3cr3t-" + "of-the-store"


def counts(messages):
    """The last count that is given of each fate."""
    return {fate: int(count) for count, fate in
            re.findall(r"(\d+) profiles? with .* (?:was|were) (accepted|refused|dropped|sent)", messages)}


def push_once(store, status=0, **variables):
    return dwell("record", *store.options, "--", "sleep", 0.05, status=status, env={**os.environ, **variables})


@pytest.mark.parametrize("kind", [Pyroscope, Collector])
def test_after_an_outage_429s_a_hang_and_a_restart_nothing_comes_twice_or_goes_unsaid(folder, kind):
    kind.need_decoder()
    script = [refuse(429, Retry_After=2), accept, refuse(503), accept, store_and_hang, accept, store_and_crash]
    store = kind(script)
    with started(DWELL, "record", *store.options, "--rotate", "1s", "-o", folder / "part", "--", "cat",
                 stdin=subprocess.PIPE, stderr=subprocess.PIPE) as recorder:
        outage = recorder.stderr.readline()
        with store:
            wait_until(lambda: len(store.requests) > len(script) + 1, "the end of the script")
            store.stop()
            store.start()
            known = len(store.stored)
            wait_until(lambda: len(store.stored) > known + 1, "profiles after the restart")
            messages = recorder.communicate("")[1]
    profiles, files = store.profiles(), [Recording(path) for path in sorted(folder.glob("part.*"))]
    reports, said = [file.report() for file in files], counts(messages)

    assert recorder.returncode == 0 and "Failed to connect" in outage
    assert store.requests[1].time_s - store.requests[0].time_s >= 2
    # The restart may cut off one more request, which is then stored or not, and is said to be unconfirmed.
    assert said.keys() == {"accepted", "sent"} and said["sent"] in (2, 3) and sum(said.values()) == len(files)
    assert len(profiles) >= said["accepted"] + 2
    in_files = iter(report["weight"] for report in reports)
    assert all(profile.total("wall") in in_files for profile in profiles)
    assert not any(thread["lost_ns"] for report in reports for thread in report["threads"])


@pytest.mark.parametrize("status", [400, 401, 403, 404, 413, 301])
def test_a_refusal_is_said_and_not_tried_again(status):
    with Pyroscope(usually=refuse(status, b"no \x1b[31mthanks\n", Location="/elsewhere")) as store:
        messages = push_once(store, status=1).stderr
    assert len(store.requests) == 1 and counts(messages) == {"refused": 1, "accepted": 0}
    assert f"HTTP status {status}: no " in messages and "\x1b" not in messages


@pytest.mark.parametrize("kind, status, tries", [(Pyroscope, 500, 2), (Collector, 500, 1), (Collector, 502, 2),
                                                 (Pyroscope, 504, 1)])
def test_a_server_error_is_tried_again_only_where_nothing_can_have_been_stored(kind, status, tries):
    with kind([refuse(status)]) as store:
        messages = push_once(store, status=None).stderr
    assert len(store.requests) == tries
    assert counts(messages) == ({"accepted": 1} if tries == 2 else {"sent": 1, "accepted": 0})


def test_a_partial_success_counts_as_a_refusal():
    with Collector([refuse(200, b"\x0a\x0b\x08\x01\x12\x07too old")]) as store:
        messages = push_once(store, status=1).stderr
    assert "too old" in messages and counts(messages) == {"refused": 1, "accepted": 0}


def test_with_a_dead_server_the_files_are_whole_and_what_is_dropped_is_counted(folder):
    store = Pyroscope()
    done = dwell("record", *store.options, "--rotate", "200ms", "-o", folder / "part", "--", "sleep", 1, status=1)
    files = list(folder.glob("part.*"))
    assert counts(done.stderr) == {"dropped": len(files), "accepted": 0}
    assert sum(Recording(path).report()["weight"] for path in files) >= 1e9


def test_tls_needs_a_trusted_certificate(folder):
    with Pyroscope(tls=self_signed(folder, "IP:127.0.0.1")) as store:
        assert "set SSL_CERT_FILE" in push_once(store, status=1).stderr and not store.requests
        push_once(store, SSL_CERT_FILE=folder / "certificate.pem")
    assert len(store.stored) == 1


def test_tls_needs_the_certificate_to_be_for_that_server(folder):
    with Pyroscope(tls=self_signed(folder, "DNS:another.invalid")) as store:
        messages = push_once(store, status=1, SSL_CERT_FILE=folder / "certificate.pem").stderr
    assert "subject name" in messages and not store.requests


@pytest.mark.parametrize("content", [SECRET, f"\ufeff {SECRET} \r\n\r\n", f"\n{SECRET}\n"])
def test_a_token_and_a_tenant_come_from_a_file_or_the_environment(folder, content):
    (folder / "token").write_bytes(content.encode())
    with Pyroscope() as store:
        push_once(store, DWELL_PUSH_TOKEN_FILE=folder / "token", DWELL_PUSH_TENANT="team-7")
    headers = store.requests[0].headers
    assert (headers["Authorization"], headers["X-Scope-OrgID"]) == (f"Bearer {SECRET}", "team-7")


def test_credentials_are_in_no_message_no_recording_and_not_in_the_commands_environment(folder):
    basic = base64.b64encode(f"fleet:{SECRET}".encode()).decode()
    with Pyroscope(usually=refuse(401, f"bad {basic}, which is fleet:{SECRET}".encode())) as store:
        done = dwell("record", *store.options, "-o", folder / "part", "--", "sh", "-c",
                     f"env; DWELL_PUSH_TOKEN={SECRET} sleep 0.1", status=1,
                     env={**os.environ, "DWELL_PUSH_USER": "fleet", "DWELL_PUSH_PASSWORD": SECRET})
    (path,) = folder.glob("part.*")
    assert store.requests[0].headers["Authorization"] == f"Basic {basic}"
    assert "bad [hidden]" in done.stderr and "check DWELL_PUSH_TOKEN" in done.stderr
    for text in (done.stdout, done.stderr, Recording(path).read("report", "--json")):
        assert SECRET not in text and basic not in text
