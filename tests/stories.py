"""Recordings written from short stories, in the language of support/sketch.h."""
import subprocess

from harness import BUILD, Recording

MS = 1_000_000

# 100 ms of a server whose main thread waits for a lock, while its holder waits for the disk.
SERVER = """
1 thread server
2 thread writer pid=1 parent=1
3 thread spare pid=1 parent=1
1 run 0 20 main;serve@10;parse@7+skip@3 count=20
1 wait 20 70 main;serve@11;libc.so.6:pthread_mutex_lock;k:futex_wait by=2 \
waker=start;save;unlock call=futex lock=table
1 queue 70 75 main;serve@11;libc.so.6:pthread_mutex_lock;k:futex_wait
1 run 75 100 main;serve@12;reply;libc.so.6:write;k:copy weight=15 count=15
1 short 75 100 main;serve@12;reply;libc.so.6:write;k:pipe_write weight=10 count=40
2 run 0 25 start;save;libz.so:;libz.so:deflate count=25
2 wait 25 65 start;save;libc.so.6:fdatasync;k:io_schedule by=disk call=fdatasync
2 call 24 66 start;save;libc.so.6:fdatasync call=fdatasync args=3</data/log>
2 run 65 98 ?;tidy count=33
2 lost 98 100 [lost]
3 wait 0 100 start;libc.so.6:pthread_cond_wait;k:futex_wait unfinished call=futex
1 count 5 5 main;serve@10;parse@7+skip@3 event=page-faults weight=300
2 count 6 6 start;save event=page-faults weight=100
"""

# A parallel build. One job sleeps and the other compiles, while make and the shells wait for them.
BUILD_STORY = """
10 thread make command=make\\x20-j2
11 thread sh parent=10 command=sh\\x20-c\\x20compile
12 thread cc1 parent=11 command=/usr/lib/cc1\\x20-quiet\\x20-O2\\x20-Wall\\x20src/heavy.c
13 thread sleep parent=10 command=sleep\\x200.5
10 run 0 4 main;start_jobs count=4
10 wait 4 480 main;reap;libc.so.6:wait4;k:do_wait by=11 waker=main;k:do_exit call=wait4
10 wait 480 1000 main;reap;libc.so.6:wait4;k:do_wait by=13 waker=main;k:do_exit call=wait4
11 run 2 5 main;spawn count=3
11 wait 5 478 main;libc.so.6:wait4;k:do_wait by=12 waker=main;k:do_exit call=wait4
11 run 478 480 main;quit count=2
12 run 5 478 main;compile count=473
13 run 3 4 main
13 wait 4 1000 main;libc.so.6:nanosleep by=timer call=nanosleep
"""

HOSTILE_NAMES = [
    b"</script><script>document.title='owned'</script>", b"<img src=x onerror=alert(1)>", b"<!--",
    b"\"quotes' and \\", b"semi;colon 12", b"new\nline 34\r", b"\x1b[2J\x1b]0;title\x07",
    b"bad\xff\xc0\xafbytes\xe2\x82", "caf\u00e9 \u202eevil\u2028".encode(), b"__proto__", b"%s%n{marker}"
]


def sketch(folder, story, name="dwell.data"):
    (folder / name).write_bytes(subprocess.check_output([BUILD / "sketch_recording"], input=story.encode()))
    return Recording(folder / name)


def hostile_story(length_ms=10):
    """A thread for each hostile name, which its function, binary, call, lock and event have too."""
    story = ""
    for tid, name in enumerate(HOSTILE_NAMES, 1):
        word = "".join(f"\\x{byte:02x}" for byte in name)
        stack = f"main;{word}:{word}"
        story += (f"{tid} thread {word}\n{tid} run 0 {length_ms} {stack}\n"
                  f"{tid} wait {length_ms} {2 * length_ms} {stack} by=1 call={word} lock={word}\n"
                  f"{tid} call {length_ms} {2 * length_ms} {stack} call={word} args={word}\n"
                  f"{tid} count 1 1 {stack} event={word} weight=1\n")
    return story


def is_safe(text):
    """Whether a terminal would only show it."""
    return all(character.isprintable() or character == "\n" for character in text)
