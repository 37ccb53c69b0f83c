"""dwell config, and the file as people write it."""
import pytest

from harness import dwell


@pytest.fixture
def path(tmp_path, monkeypatch, no_user_settings):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    (tmp_path / "dwell").mkdir()
    return tmp_path / "dwell" / "config"


def settings():
    return dict(line.split("=") for line in dwell("config").stdout.splitlines())


def test_set_read_and_unset(path):
    path.parent.rmdir()
    before = settings()
    dwell("config", "call-graph.record-mode=pt", "record.frequency=99", "call-graph.user-depth=0")
    assert dwell("config", "call-graph.record-mode").stdout == "call-graph.record-mode=pt\n"
    assert path.read_text() == "[call-graph]\nrecord-mode = pt\nuser-depth = 0\n\n[record]\nfrequency = 99\n"
    dwell("config", "call-graph.record-mode=", "record.frequency=", "call-graph.user-depth=")
    assert settings() == before


@pytest.mark.parametrize("text", [
    "[record]\nbackend = perf\nfrequency = 99\n",
    "\ufeff[record]\r\nbackend=perf\r\n\r\nfrequency=99",
    "[record]\rbackend=perf\rfrequency=99\r",
    "  [ Record ]  \n\tBackend : perf  \n\t\tfrequency = \"99\"\n",
    "# " + "long " * 500 + "\n[record] ; why\nbackend = perf# why\nfrequency = 5\nfrequency = 99 ; why\n",
    "[record]\nbackend =\u00a0perf\n\u00a0\u00a0frequency = 99\nwait-threshold =\n",
    "record.backend = perf\n[call-graph]\nrecord.frequency = 99\n",
])
def test_ways_of_writing_the_file(path, text):
    path.write_bytes(text.encode())
    assert (settings()["record.backend"], settings()["record.frequency"]) == ("perf", "99")
    dwell("config", "record.frequency=7", "record.wait-threshold=2ms")
    assert {"record.backend": "perf", "record.frequency": "7", "record.wait-threshold": "2ms"}.items() <= \
        settings().items()


@pytest.mark.parametrize("line, message", [
    ("frequncy = 9", 'unknown key "record.frequncy"'),
    ("backend = ebpf", '"ebpf"; use auto, bpf, perf or poll'),
    ("frequency = 0", "from 1 to"),
    ("frequency = 1,000", '"1,000"'),
    ("wait-threshold = 5", "with its unit"),
    ("call-graph.record-mode = fp,later", '"fp,later"'),
    ("frequency", "key = value"),
    ("[record", "[section]"),
    ("backend = " + "x" * 500, "too long"),
    ("backend = \x1b[2J", "\\x1b[2J"),
])
@pytest.mark.parametrize("command", [("config",), ("record", "true")])
def test_a_mistake_is_named_with_its_line(path, line, message, command):
    path.write_text(f"# mine\n[record]\n{line}\nbackend = perf\n")
    error = dwell(*command, status=1, cwd=path.parent).stderr
    assert f"{path}: line 3: " in error and message in error


def test_utf_16_is_explained(path):
    path.write_text("[record]\n", encoding="utf-16")
    assert "save it as UTF-8" in dwell("config", status=1).stderr


def test_setting_keeps_comments_line_ends_and_the_users_link(path, tmp_path):
    real = tmp_path / "dotfile"
    real.write_bytes(b"# mine\r\n[record]\r\n  frequency = wrong ; why\r\n# last")
    path.symlink_to(real)
    dwell("config", "record.frequency=49", "record.backend=poll")
    assert real.read_bytes() == b"# mine\r\n[record]\r\n  frequency = 49 ; why\r\nbackend = poll\r\n# last"


@pytest.mark.parametrize("argument", ["nothing=1", "record.backend=fast", "record.backend=perf\n[x]"])
def test_a_wrong_argument_changes_nothing(path, argument):
    dwell("config", "record.frequency=5", argument, status=2)
    assert not path.exists()


def test_a_value_after_a_space_is_shown_the_way(path):
    assert "record.frequency=99" in dwell("config", "record.frequency", "99", status=2).stderr
    assert len(dwell("config", "record.frequency", "record.backend").stdout.splitlines()) == 2
