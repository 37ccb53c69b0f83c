"""The report's verdict and rows, on recordings written from short stories (see support/sketch.h)."""
import re

import pytest

from stories import HOSTILE_NAMES, MS, SERVER, is_safe, sketch


def verdict(folder, story):
    return sketch(folder, story).report()["verdict"]["text"]


def test_the_text_and_json_have_one_verdict_and_it_points_to_blame(folder):
    recording = sketch(folder, SERVER)
    found = recording.report()["verdict"]
    assert " ".join(recording.read("report").splitlines()[2:4]) == found["text"]
    assert "of the waiting in serve was behind writer, mostly blocked in fdatasync under save" in found["text"]
    assert ("lock", "serve", 50 * MS) in [(each["kind"], each["call_site"], each["weight"])
                                          for each in found["findings"]]


@pytest.mark.parametrize("sentence, words", [
    ("queue 0 9 main throttled=/web", "waiting for a CPU while throttled by the quota of the cgroup /web"),
    ("queue 0 9 main busy=hog peer=7", "waiting for a CPU that hog (7) was using"),
    ("queue 0 9 main wake-up=", "waiting for an idle CPU to wake up"),
    ("wait 0 9 main;ask;libc.so.6:recv socket=127.0.0.1:5432 role=reply", "a reply from 127.0.0.1:5432 in ask"),
    ("wait 0 9 main;libc.so.6:flock flock=/run/job holder=cron peer=7", "the lock on /run/job, held by cron (7)"),
    ("wait 0 9 main;grow;k:try_to_free_pages", "waiting for memory to be reclaimed in grow")])
def test_the_verdict_says_what_was_waited_for(folder, sentence, words):
    assert words in verdict(folder, f"1 thread app\n1 {sentence}")


def test_one_call_site_has_a_total_for_each_file(folder):
    story = "1 thread db\n1 wait 0 8 main;save;libc.so.6:fsync file=/a\n1 wait 8 10 main;save;libc.so.6:fsync file=/b"
    assert verdict(folder, story).endswith("in fsync under save, for /a (80%) and /b (20%).")
    text = sketch(folder, story).read("report")
    assert re.search(r"Waited for\n +80% +8.00 ms +/a, 1 wait\n +20% +2.00 ms +/b", text)


def test_a_file_lock_with_several_holders_is_named_once(folder):
    story = """1 thread mail
        1 wait 0 6 main;deliver;libc.so.6:flock flock=/inbox holder=backup peer=7
        1 wait 6 9 main;deliver;libc.so.6:flock flock=/inbox holder=reader peer=8
        1 wait 9 10 main;deliver;libc.so.6:flock flock={} holder=cron peer=9"""
    assert verdict(folder, story.format("/inbox")) == (
        "100% of the time was spent waiting for the lock on /inbox, held by backup (60%) and reader (30%), "
        "in deliver under main.")
    assert verdict(folder, story.format("/sent").replace(" 9 10 ", " 9 11 ")).count("/inbox") == 1


def test_a_holder_keeps_its_pid_when_two_call_sites_wait_for_it(folder):
    text = sketch(folder, "1 thread mail\n" + "".join(
        f"1 wait {start} {start + 5} main;{site};libc.so.6:flock flock=/inbox holder=backup peer=7\n"
        for start, site in ((0, "deliver"), (5, "expunge")))).read("report")
    assert "held by backup (7), 2 waits" in text.split("\nWaited for\n")[1]


def test_abi_tags_are_no_part_of_a_name_except_in_exports(folder):
    tagged = "Shop::retry[abi:cxx11](int)"
    frame = tagged.replace(":", "\\x3a")
    recording = sketch(folder, "1 thread app\n1 run 0 100 main;unrelated count=100\n2 thread app pid=1 parent=1\n" +
                       "".join(f"2 wait {start} {start + 20} {frame}@4;libc.so.6:nanosleep call=nanosleep\n"
                               for start in range(0, 100, 20)))
    text = recording.read("report")
    # Only its name tells this sleep from a timer's.
    assert "sleeping in Shop::retry(int)" in text and "abi:" not in text
    for name in ("Shop::retry", "Shop::retry(int)", tagged):
        assert [line["line"] for line in recording.report("--lines", name)["lines"]] == [4]
    assert recording.report("--focus", r"retry\(int")["weight"] == 100 * MS
    assert recording.report("--idle", r"retry\(int")["idle_weight"] == 100 * MS
    assert tagged in recording.read("export", "--format", "folded")


@pytest.mark.parametrize("sentence", [
    "wait {times} main;libc.so.6:fsync file={name}", "wait {times} main;libc.so.6:write pipe={name}",
    "wait {times} main;libc.so.6:recv socket={name} role=reply",
    "wait {times} main;libc.so.6:flock flock={all} holder={name}",
    "queue {times} main throttled={name}", "queue {times} main busy={name}"])
def test_hostile_targets_and_command_lines_stay_text(folder, sentence):
    name = b"".join(HOSTILE_NAMES)
    word = "".join(f"\\x{byte:02x}" for byte in name)
    recording = sketch(folder, f"1 thread make\n1 run 0 1 main\n2 thread job parent=1 command={word}\n" + "".join(
        f"2 {sentence.format(times=times, name=word + ending, all=word)}\n"
        for times, ending in (("0 30", "a"), ("30 50", "b"))) + "2 run 50 99 main\n")
    found = recording.report()["verdict"]["text"]
    assert is_safe(found) and "\\x1b[2J" in found and "in one process" in found
    assert is_safe(recording.read("report", "--all")) and is_safe(recording.read("report", "--json"))
    assert "<script>document" not in recording.read("export", "--format", "html")


def test_a_main_thread_that_sleeps_until_it_exits_is_not_blamed(folder):
    assert verdict(folder, """1 thread app\n2 thread b pid=1
        1 wait 0 99 main;libc.so.6:nanosleep by=timer\n1 run 99 100 main;exit
        2 wait 0 100 work;libc.so.6:pthread_mutex_lock by=1""") == (
        "99.0% of the time was spent waiting for a lock in work.")


def test_an_idle_server_is_called_idle(folder):
    assert verdict(folder, "1 thread a\n1 wait 0 99 main;serve;libc.so.6:accept\n1 run 99 100 main;greet").startswith(
        "99% of the time was idle, waiting for work, most of all in accept under serve. Of the other 1.00 ms, 100%")


def test_waits_have_a_row_for_each_call_site_past_any_wrappers(folder):
    text = sketch(folder, """1 thread db
        1 wait 0 6 main;ProcSleep;WaitLatch;WaitEventSetWait;libc.so.6:epoll_wait socket=a role=reply
        1 wait 6 9 main;SyncRep;WaitLatch;WaitEventSetWait;libc.so.6:epoll_wait socket=a role=reply""").read("report")
    assert re.findall(r"poll: (\w+) \(epoll_wait\)", text) == ["ProcSleep", "SyncRep"]


def test_a_stripped_programs_waits_are_told_apart_by_address(folder):
    waits = sketch(folder, "1 thread a\n1 wait 0 6 app:@1;libc.so.6:fsync\n1 wait 6 9 app:@2;libc.so.6:fsync")
    assert len(set(re.findall(r"disk: (app\+0x\w+) \(fsync\)", waits.read("report")))) == 2


def test_the_verdict_has_an_address_only_where_that_tells_waits_apart(folder):
    story = "1 thread app\n1 wait 0 6 app:@1;libc.so.6:fsync\n1 wait 6 9 app:@2;libc.so.6:{}"
    assert verdict(folder, story.format("nanosleep")).endswith("in fsync under [app]; 33% sleeping in [app].")
    assert len(set(re.findall(r"under (app\+0x\w+)", verdict(folder, story.format("fsync"))))) == 2


def test_shortened_paths_keep_what_tells_them_apart(folder):
    outer, inner = (";".join(f"{side}_function_with_a_long_name_{i}" for i in range(8)) for side in ("outer", "inner"))
    text = sketch(folder, f"""1 thread db
        1 wait 0 5 main;{outer};checkpoint;{inner};libc.so.6:fsync
        1 wait 5 9 main;{outer};commit;{inner};libc.so.6:fsync""").read("report")
    assert "> checkpoint >" in text and "> commit >" in text


def test_a_thread_that_differs_from_its_pool_has_its_own_row(folder):
    story = "1 thread app\n1 run 0 1 main\n" + "".join(
        f"{tid} thread pool-{tid} pid=1\n{tid} run 0 {busy} work\n{tid} wait {busy} 100 work;sem_wait unfinished\n"
        for tid, busy in zip(range(2, 14), [95] + [5] * 11))
    text = sketch(folder, story).read("report")
    assert re.search(r"pool-2 2 +100 ms +95%", text) and "pool-* (11 threads)" in text


def test_locks_are_sorted_and_leave_out_sleeps_and_idle_pools(folder):
    text = sketch(folder, """1 thread a\n2 thread b pid=1\n3 thread c pid=1\n4 thread d pid=1\n5 thread e pid=1
        1 run 0 100 main count=100
        2 wait 0 20 b;libc.so.6:pthread_mutex_lock by=1 lock=small
        2 wait 20 70 b;libc.so.6:pthread_mutex_lock by=1 lock=large
        3 wait 0 100 c;libc.so.6:pthread_cond_wait unfinished lock=jobs
        4 wait 0 100 d;backoff;libjvm.so:JVM_Sleep;libc.so.6:pthread_cond_timedwait by=timer lock=nap
        5 wait 0 100 e;backoff;libc.so.6:pthread_cond_timedwait by=timer lock=timeout""").read("report")
    assert re.findall(r"ms  (\w+), 1 wait", text.split("Locks\n")[1]) == ["large", "small"]
    assert "sleep: backoff" in text


def test_slow_calls_leave_out_waiting_for_work(folder):
    recording = sketch(folder, """1 thread a
        1 wait 0 90 main;libc.so.6:accept\n1 call 0 90 main;libc.so.6:accept call=accept
        1 wait 90 99 main;libc.so.6:fsync\n1 call 90 99 main;libc.so.6:fsync call=fsync""")
    calls = recording.read("report").split("Slow system calls: 1 (and 1 that waited for work)\n")[1]
    assert "fsync()" in calls and "accept" not in calls
    assert [(call["syscall"], call["idle"]) for call in recording.report()["calls"]] == [
        ("fsync", False), ("accept", True)]


def process(pid, name, command, running):
    command = command.replace(" ", "\\x20")
    return f"{pid} thread {name} parent=1 command={command}\n{pid} run 0 {running} main\n"


def test_a_build_names_its_heavy_file(folder):
    compiler = "/usr/lib/gcc/12/cc1plus -quiet -imultiarch x86_64-linux-gnu -D_GNU_SOURCE src/{0}.cc -o /tmp/{0}.s"
    recording = sketch(folder, "1 thread make\n1 run 0 1 main\n" + process(2, "cc1plus", compiler.format("heavy"), 90) +
                       "".join(process(pid, "cc1plus", compiler.format(pid), 2) for pid in range(3, 23)))
    text = recording.read("report")
    assert "in one process, 2: cc1plus heavy.cc" in text.splitlines()[3]
    assert "\n  cc1plus heavy.cc" in text and "\n  cc1plus (20 processes)" in text
    assert recording.report()["processes"][0]["command"] == compiler.format("heavy")


@pytest.mark.parametrize("arguments, short", [
    ("src/file.c -quiet -dumpbase file.c -dumpbase-ext .c -o /tmp/ccAzJtM9.s", "file.c"),
    ("-MD obj/file.c.d -MF obj/file.c.o.d -MT obj/file.c.o src/file.c -dumpbase file.c.c", "file.c"),
    ("-MD src/file.c src/other.c", "file.c other.c"), ("-o obj/file.o -", "file.o")])
def test_a_short_command_line_has_no_by_products(folder, arguments, short):
    command = f"/usr/lib/gcc/12/cc1 -quiet -imultiarch x86_64-linux-gnu -mtune=generic -march=x86-64 {arguments}"
    text = verdict(folder, "1 thread make\n1 run 0 1 main\n" + process(2, "cc1", command, 90))
    assert text.endswith(f"in one process, 2: cc1 {short}.")


def test_processes_are_grouped_by_the_role_in_their_titles(folder):
    text = sketch(folder, "1 thread postgres\n1 run 0 1 main\n" + process(2, "postgres", "postgres: checkpointer", 5) +
                  "".join(process(pid, "postgres", f"postgres: shop db ::1({pid}) UPDATE", 5)
                          for pid in range(3, 13))).read("report")
    assert "\n  postgres: checkpointer 2 " in text and "\n  postgres: shop (10 processes)" in text


@pytest.mark.parametrize("feeding", ["wait {} {} listen;libc.so.6:epoll_wait by=client", "run {} {} listen;parse"])
def test_a_place_goes_with_the_threads_that_were_there_though_another_has_the_largest_share(folder, feeding):
    story = "1 thread app\n2 thread dispatcher pid=1 parent=1\n2 " + feeding.format(0, 30) + "\n"
    for tid, (start, end) in enumerate([(0, 30), (30, 50), (50, 70), (70, 90), (90, 110)], 2):
        if tid > 2:
            story += (f"{tid} thread worker-{tid} pid=1 parent=1\n"
                      f"{tid} wait {start} {end} work;save;libc.so.6:fdatasync by=disk call=fdatasync\n")
        story += f"1 wait {start} {end} main;serve;libc.so.6:pthread_mutex_lock by={tid} call=futex\n"
    assert "in serve was behind worker-*, mostly blocked in fdatasync under save" in verdict(folder, story)


@pytest.mark.parametrize("busy, root, is_said", [(4, "worker", True), (3, "worker", False), (4, "main;read", False)])
def test_a_runtimes_pool_is_called_busy_only_without_a_thread_to_spare(folder, busy, root, is_said):
    story = "1 thread node\n1 run 0 100 main count=100\n"
    for tid in range(2, 6):
        wait = "uv__fs_work;libc.so.6:fsync" if tid - 2 < busy else "libc.so.6:pthread_cond_wait"
        story += f"{tid} thread node pid=1 parent=1\n{tid} wait 0 100 libc.so.6:start_thread;{root};{wait}\n"
    text = verdict(folder, story)
    assert ("pool" in text, "pool of 4 was busy 100% of the time, mostly in fsync," in text) == (is_said, is_said)
