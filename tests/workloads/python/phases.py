"""Computes and sleeps in functions of several kinds, and prints the microseconds that each took, as JSON."""
import json
import time
import zlib

spent = {"running": {}, "blocked,runnable": {}}


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum([number * number for number in range(5000)])


class Cart:
    def __init__(self):
        spin(0.1)

    def total(self):
        spin(0.2)


def rows():
    spin(0.1)
    yield


def sort_key(_):
    spin(0.05)
    return 0


def compress():
    data = bytes(range(256)) * 20000
    end = time.thread_time() + 0.2
    while time.thread_time() < end:
        zlib.compress(data)


def rest():
    time.sleep(0.3)


def timed(name, function, state="running"):
    clock = time.thread_time if state == "running" else time.perf_counter
    start = clock()
    result = function()
    spent[state][name] = (clock() - start) * 1e6
    return result


time.sleep(0.1)
cart = timed("__init__", Cart)
timed("total", cart.total)
timed("rest", rest, "blocked,runnable")
timed("rows", lambda: list(rows()))
timed("sort_key", lambda: sorted([1, 2], key=sort_key))
timed("compress", compress)
time.sleep(0.1)
print(json.dumps(spent))
