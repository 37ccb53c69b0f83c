"""Blocks threads in code of many kinds, prints the frames that Python itself reports for them, and waits."""
import asyncio
import functools
import json
import os
import sys
import threading
import time

never = threading.Lock()
never.acquire()
arrived = []


def block(*_):
    arrived.append(threading.get_native_id())
    never.acquire()


class Account:
    def __init__(self, blocks):
        if blocks:
            block()

    @property
    def balance(self):
        return block(
            "the call has several lines",
        )


def specialised_constructor():
    for count in range(1000):
        Account(count == 999)


def generator():
    yield from (block() for _ in range(1))


async def coroutine():
    await asyncio.sleep(0)
    block()


def recurse(depth):
    return recurse(depth - 1) if depth else block()


def größe():
    return 大小()


def 大小():
    return 𠀀()


def 𠀀():
    return block()


def thrown_into():
    def inner():
        try:
            yield
        except KeyError:
            block()

    def outer():
        yield from inner()
    running = outer()
    next(running)
    running.throw(KeyError)


JOBS = {
    "constructor": specialised_constructor,
    "property": lambda: Account(False).balance,
    "generator": lambda: list(generator()),
    "coroutine": lambda: asyncio.run(coroutine()),
    "callback from C": lambda: functools.reduce(block, [1, 2]),
    "deep": lambda: recurse(300),
    "exec": lambda: exec(compile("x = 1\n" * 700 + "block()", "<made up>", "exec")),
    "wide characters in the name of a thread: größe": größe,
    "thrown into": thrown_into,
}


def frames_of(frame):
    while frame:
        code = frame.f_code
        yield getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno
        frame = frame.f_back


def is_asleep(tid):
    with open(f"/proc/self/task/{tid}/stat") as stat:
        return stat.read().rpartition(")")[2].split()[0] == "S"


def read_threads():
    frames = sys._current_frames()
    return {thread.native_id: {"name": thread.name, "frames": list(frames_of(frames[thread.ident]))}
            for thread in threads}


threads = [threading.Thread(target=job, name=name, daemon=True) for name, job in JOBS.items()]
for thread in threads:
    thread.start()
while len(arrived) < len(threads) or not all(map(is_asleep, arrived)):
    time.sleep(0.01)
time.sleep(0.1)  # Asleep may have meant waiting for the GIL, which is free now.
print(json.dumps(read_threads()), flush=True)
sys.stdin.read()
os._exit(0)
