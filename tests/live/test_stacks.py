"""dwell stacks on hung processes."""
import json
import re
import shutil
import signal
import subprocess
import sys

import pytest

from harness import (FRAME_POINTERS, NO_FRAME_POINTERS, WORKLOADS, as_nobody, dwell, started, wait_until,
                     workload)
from hung import asleep, thread_states
from marks import IS_ARM64, needs_root

as_each_user = pytest.mark.parametrize("user", [pytest.param({}, id="self"),
                                                pytest.param(as_nobody(), id="nobody", marks=needs_root)])


def snapshot(pid, *options, **user):
    return json.loads(dwell("stacks", "-p", pid, "--json", *options, **user).stdout)


def by_name(result):
    return {thread["name"]: thread for thread in result["threads"]}


@pytest.mark.core
@as_each_user
@pytest.mark.parametrize("flags", [NO_FRAME_POINTERS, FRAME_POINTERS], ids=["plain", "frame-pointers"])
def test_a_deadlock_is_a_cycle_with_locks_owners_and_stacks(user, flags):
    with asleep(workload("deadlock.c", flags), **user) as process:
        result = snapshot(process.pid, **user)
        text = dwell("stacks", "-p", process.pid, **user).stdout
    transfer, audit = by_name(result)["transfer"], by_name(result)["audit"]
    assert result["deadlocks"] == [[transfer["tid"], audit["tid"]]]
    for waiter, lock, owner in (transfer, "journal_lock", audit), (audit, "accounts_lock", transfer):
        assert (waiter["pid"], waiter["state"], waiter["syscall"]) == (process.pid, "blocked", "futex")
        assert (waiter["lock"]["name"], waiter["lock"]["owner"]) == (lock, owner["tid"])
        assert waiter["name"] in waiter["stack"] and "[truncated]" not in waiter["stack"]
        assert re.search(rf"Deadlock:\n(  .*\n)?  thread {waiter['tid']} \({waiter['name']}\) waits for "
                         rf"mutex {lock} \(0x\w+\), held by thread {owner['tid']} ", text)
        assert re.search(rf"Thread {waiter['tid']} .*\n(    .*\n)+      {waiter['name']} ", text)


def test_every_kind_of_lock_names_its_owner():
    with asleep(workload("deadlock.c")) as process:
        threads = by_name(snapshot(process.pid))
    locks = {name: (lock["kind"], lock["name"], lock.get("owner"))
             for name, thread in threads.items() for lock in [thread["lock"]]}
    assert locks["robust"] == ("mutex", "robust_lock", process.pid)
    assert locks["inheriting"] == ("mutex", "inheriting_lock", process.pid)
    assert locks["reader"] == locks["writer"] == ("rwlock", "table_lock", process.pid)
    assert locks["patient"] == ("mutex", "patient_lock", threads["patient"]["tid"])
    assert locks["deadlock"] == ("join", None, threads["transfer"]["tid"])
    assert locks["idle"][::2] == ("futex", None)


@pytest.mark.parametrize("compiler,flags", [("gcc", ("-static", "-s")), ("gcc", ("-m32",)), ("musl-gcc", ("-static",))],
                         ids=["stripped", "32-bit", "musl"])
def test_a_join_names_the_thread_that_it_waits_for(compiler, flags):
    try:
        program = workload("join.c", NO_FRAME_POINTERS + flags, compiler)
    except (FileNotFoundError, subprocess.CalledProcessError):
        pytest.skip(f"{compiler} cannot build with {flags}")
    with asleep(program) as process:
        threads = by_name(snapshot(process.pid))
    assert (threads["join"]["lock"]["kind"], threads["join"]["lock"]["owner"]) == ("join", threads["lingering"]["tid"])


@pytest.mark.parametrize("flags", [("-static", "-s"), ("-m32",)], ids=["stripped", "32-bit"])
def test_a_deadlock_is_found_without_names(flags):
    try:
        program = workload("deadlock.c", NO_FRAME_POINTERS + flags)
    except subprocess.CalledProcessError:
        pytest.skip(f"gcc cannot build with {flags}")
    with asleep(program) as process:
        result = snapshot(process.pid)
    assert result["deadlocks"] == [[by_name(result)["transfer"]["tid"], by_name(result)["audit"]["tid"]]]


@needs_root
def test_owners_in_another_pid_namespace_have_the_users_ids():
    with asleep("unshare", "--pid", "--mount-proc", "--kill-child", workload("deadlock.c")) as outer:
        pid = int(open(f"/proc/{outer.pid}/task/{outer.pid}/children").read())
        wait_until(lambda: snapshot(pid)["deadlocks"], "a deadlock")
        threads = by_name(snapshot(pid))
    assert threads["audit"]["lock"]["owner"] == threads["transfer"]["tid"] > pid


def test_identical_threads_are_grouped_and_names_stay_text():
    with asleep(workload("deadlock.c")) as process:
        text = dwell("stacks", "-p", process.pid).stdout
        names = by_name(snapshot(process.pid))
    assert re.search(r"4 threads: [-\d, ]+ \(idle\), \d+ \(a\) R 1\\x0a\\x1b\[2J\\xff\)\n", text)
    assert text.count("      idle ") == 1 and "\033" not in text
    assert names["a) R 1\n\033[2J\\xff"]["state"] == "blocked"


def test_a_running_thread_is_sampled_where_that_is_possible(backend):
    with asleep(workload("deadlock.c"), "spin", awake=1, **backend.user) as process:
        done = backend.dwell("stacks", "-p", process.pid, "--json")
    spinner = by_name(json.loads(done.stdout))["spinner"]
    assert (spinner["state"], spinner["syscall"]) == ("running", None)
    if backend.sees_running_stacks:
        assert "keep_running" in spinner["stack"], done.stderr
    else:
        assert spinner["stack"] == [] and "--allow-stops" in done.stderr


@pytest.mark.skipif(not shutil.which("eu-stack"), reason="eu-stack is not installed")
@pytest.mark.parametrize("flags", [NO_FRAME_POINTERS, FRAME_POINTERS], ids=["plain", "frame-pointers"])
def test_sleepers_agree_with_eu_stack(flags):
    with asleep(workload("stuck.c", flags)) as process:
        ours = snapshot(process.pid, "--no-inline", "--kernel-depth", 0)["threads"]
        peer = subprocess.check_output(["eu-stack", "-n", "0", "-p", str(process.pid)], text=True)
    theirs = {int(tid): re.findall(r"^#\d+ +0x\w+ ?([^@\n]*)", frames, re.M)
              for tid, frames in re.findall(r"TID (\d+):\n((?:#.*\n)+)", peer)}
    source = (WORKLOADS / "stuck.c").read_text()
    own_functions = set(re.findall(r"^(?:static NAMED|int) .*?(\w+)\(", source, re.M))

    # The C library has several names for many of its functions.
    def outline(stack):
        return [name if name in own_functions else "libc" for name in stack]

    assert len(ours) == 7
    for thread in ours:
        assert "[truncated]" not in thread["stack"]
        assert outline(thread["stack"]) == outline(theirs[thread["tid"]]), thread["name"]


def test_the_other_threads_are_shown_after_the_main_one_exits():
    script = ("import ctypes, threading, time\n"
              "ctypes.CDLL(None).prctl(0x59616d61, ctypes.c_long(-1))\n"
              "threading.Thread(target=time.sleep, args=[600]).start()\n"
              "print('ready', flush=True)\n"
              f"ctypes.CDLL(None).syscall({93 if IS_ARM64 else 60}, 0)")  # exit
    with asleep(sys.executable, "-c", script) as process:
        leader, other = snapshot(process.pid)["threads"]
    assert (leader["state"], other["syscall"]) == ("exited", "clock_nanosleep")
    assert len(other["stack"]) > 5 and "[truncated]" not in other["stack"]


def test_a_stopped_process_stays_stopped():
    with asleep(workload("stuck.c")) as process:
        process.send_signal(signal.SIGSTOP)
        wait_until(lambda: set(thread_states(process.pid)) == {"T"}, "it stop")
        text = dwell("stacks", "-p", process.pid).stdout
        assert set(thread_states(process.pid)) == {"T"}
    assert "stopped by a signal" in text and "in_epoll" in text


def test_a_dead_process_and_bad_usage_are_explained():
    with started("true") as process:
        wait_until(lambda: thread_states(process.pid) == ["Z"], "it exit")
        assert f"process {process.pid} has exited" in dwell("stacks", "-p", process.pid, status=1).stderr
    assert f"there is no process {process.pid}" in dwell("stacks", "-p", process.pid, status=1).stderr
    assert "-p PID" in dwell("stacks", status=2).stderr
    assert "'x'" in dwell("stacks", "-p", "x", status=2).stderr


@needs_root
def test_a_refusal_says_why_and_what_helps():
    with asleep(workload("stuck.c")) as process:
        message = dwell("stacks", "-p", process.pid, status=1, **as_nobody()).stderr
    assert "belongs to root" in message and "sudo" in message and message.count("\n") == 1
    script = "import ctypes; ctypes.CDLL(None).prctl(4, 0); print('ready', flush=True); input()"
    with asleep("/usr/bin/python3", "-c", script, **as_nobody()) as process:
        assert "not dumpable" in dwell("stacks", "-p", process.pid, status=1, **as_nobody()).stderr
