"""Mistakes in the options and credentials of --push are named before anything is recorded or sent."""
import os

import pytest

from harness import dwell
from stores import Pyroscope

SECRET = "hunter2"


@pytest.fixture
def url():
    with Pyroscope() as store:
        yield store.url
    assert not store.requests


@pytest.mark.parametrize("options, message", [
    (("--push-format", "zipkin"), "pyroscope or otlp"), (("--label", "zone"), "KEY=VALUE"),
    (("--label", "zone="), "KEY=VALUE"), (("--label", "7up=a"), "KEY=VALUE"), (("--label", "__name__=a"), "KEY=VALUE"),
    (("--label", "zone=a\nb"), "KEY=VALUE"), (("--label", "state=a"), "choose another key"),
    (("--label", "a=1", "--label", "a=2"), "given twice"), (("--label", "cloud.zone=a"), "no dot"),
    ([f"--label=key{number}=a" for number in range(21)], "up to 20"), (("--last", "1s"), "give one of them"),
    (("--keep", "2"), "add -o"), (("--requests",), "add -o"), (("-o", "-"), "must name one")])
def test_a_bad_option(url, options, message):
    assert message in dwell("record", "--push", url, *options, "--", "true", status=2).stderr


@pytest.mark.parametrize("beginning, message", [("", "http:// or https://"), ("ftp://", "http:// or https://"),
                                                (f"http://fleet:{SECRET}@", "DWELL_PUSH_PASSWORD")])
def test_a_bad_url(url, beginning, message):
    said = dwell("record", "--push", url.replace("http://", beginning), "--", "true", status=2).stderr
    assert message in said and SECRET not in said


def test_a_label_needs_a_server():
    assert "need --push" in dwell("record", "--label", "a=b", "--", "true", status=2).stderr


@pytest.mark.parametrize("variables, message", [
    ({"TOKEN": SECRET, "TOKEN_FILE": "/dev/null"}, "unset one"), ({"TOKEN_FILE": SECRET}, "No such file"),
    ({"TOKEN_FILE": "/dev/null"}, "one line"), ({"TOKEN_FILE": "/dev/zero"}, "over 16 KiB"),
    ({"TENANT": f"a\r\nX-Admin: {SECRET}"}, "one line"), ({"PASSWORD": SECRET}, "both DWELL_PUSH_USER and")])
def test_bad_credentials(url, variables, message):
    environment = {**os.environ, **{f"DWELL_PUSH_{name}": value for name, value in variables.items()}}
    said = dwell("record", "--push", url, "--", "true", status=1, env=environment).stderr
    assert message in said and SECRET not in said
