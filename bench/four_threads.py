"""Four threads that compute, share a lock and sleep. The argument names a way to take about 20% longer."""
import sys
import threading
import time

SLOWDOWN = sys.argv[1] if len(sys.argv) > 1 else ""
ROUNDS, STEPS = 200, 30_000
lock = threading.Lock()


def parse(steps: float) -> int:
    return sum(number % 7 for number in range(int(steps)))


def render(steps: float) -> int:
    return sum(number % 5 for number in range(int(steps)))


def audit(steps: float) -> int:
    return sum(number % 3 for number in range(int(steps)))


def serve() -> None:
    scale = 1.2 if SLOWDOWN == "everywhere" else 1
    for _ in range(ROUNDS):
        parse(2 * STEPS * scale)
        with lock:
            render(STEPS * (1.6 if SLOWDOWN == "one-function" else scale))
        if SLOWDOWN == "new-function":
            audit(0.6 * STEPS)
        time.sleep(0.001)


threads = [threading.Thread(target=serve) for _ in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
