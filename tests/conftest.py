"""Fixtures for the end-to-end tests."""
import contextlib
import functools
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

import steal
from backends import BACKENDS, IS_EMULATED, VARIANTS


@pytest.fixture
def folder():
    """An empty folder that every user can write to."""
    path = Path(tempfile.mkdtemp(prefix="dwell-test-"))
    path.chmod(0o777)
    yield path
    shutil.rmtree(path, ignore_errors=True)


@pytest.fixture(autouse=True)
def no_user_settings(monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", "/nonexistent")
    monkeypatch.setenv("no_proxy", "*")
    for name in ("DEBUGINFOD_URLS", "SUDO_UID", "SUDO_GID"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="module")
def browsers():
    """Starts each browser when a module's tests first ask for it."""
    import browser  # The QEMU guests have no use for these.
    import firefox

    @functools.cache
    def started(name):
        obstacle = browser.obstacle() or (name == "firefox" and firefox.obstacle())
        if obstacle:
            pytest.skip(obstacle)
        return stack.enter_context(firefox.firefox() if name == "firefox" else browser.chromium())

    with contextlib.ExitStack() as stack:
        yield started


@pytest.fixture
def driver(request, browsers):
    """Chromium, unless the test is marked `in_both_browsers`."""
    return browsers(getattr(request, "param", "chromium"))


def pytest_configure():
    # nohup and background jobs ignore these, and children would inherit that. A handler does not survive exec.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_itemcollected(item):
    if "browsers" in item.fixturenames:
        item.add_marker("browser")


def pytest_runtest_setup():
    steal.begin_test()


def pytest_generate_tests(metafunc):
    """Runs a test that takes `backend` on each one, or on those that @pytest.mark.backends names."""
    if "backend" in metafunc.fixturenames:
        mark = metafunc.definition.get_closest_marker("backends")
        names = mark.args if mark else list(BACKENDS)
        if IS_EMULATED and (emulated := metafunc.definition.get_closest_marker("arm64")):
            names = [name for name in names if name in (emulated.args or ("bpf", "perf"))]
        metafunc.parametrize("backend", names, indirect=True)


@pytest.fixture
def backend(request):
    chosen = {**BACKENDS, **VARIANTS}[request.param]
    if chosen.obstacle():
        pytest.skip(chosen.obstacle())
    if chosen.unprivileged and request.node.get_closest_marker("native_speed") and IS_EMULATED:
        pytest.skip("without rights dwell must keep up with the target, which an emulated CPU cannot")
    return chosen
