"""Computes under a chain of distinct functions, and prints the microseconds that it took.

The arguments are the chain's length, and the bytes to add to each function's table of lines."""
import sys
import time


def work():
    start = time.thread_time()
    while time.thread_time() < start + 0.5:
        sum(range(5000))
    print((time.thread_time() - start) * 1e6)


def wrap(callee, number):
    def link():
        callee()
    code = link.__code__
    link.__code__ = code.replace(co_qualname=f"link_{number}", co_linetable=code.co_linetable + bytes(int(sys.argv[2])))
    return link


chain = work
for number in range(int(sys.argv[1])):
    chain = wrap(chain, number)
time.sleep(0.1)
chain()
