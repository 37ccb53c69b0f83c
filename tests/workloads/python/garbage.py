"""Makes the collector work, and prints the microseconds of CPU time that it took."""
import gc
import time

kept = [[number] for number in range(300000)]
spent = 0


def clock(phase, _):
    global spent
    spent += time.thread_time() * (1e6 if phase == "stop" else -1e6)


def tidy():
    while spent < 300000:
        gc.collect()
        sum(range(300000))


gc.callbacks.append(clock)
tidy()
print(spent)
