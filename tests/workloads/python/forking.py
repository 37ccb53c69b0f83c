"""Forks workers that each live for some 20 ms."""
import os


def work():
    return sum(number * number for number in range(300000))


for _ in range(10):
    if not os.fork():
        work()
        os._exit(0)
    os.wait()
