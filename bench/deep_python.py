"""One busy thread and 64 sleeping ones, each 50 distinct functions deep. Prints the time that the work took."""
import json
import sys
import threading
import time

DEPTH, SLEEPERS = 50, 64
names: dict = {}
exec("def level_0(leaf): leaf()\n"
     + "".join(f"def level_{n}(leaf): level_{n - 1}(leaf)\n" for n in range(1, DEPTH)), names)
descend = names[f"level_{DEPTH - 1}"]


def work():
    start = time.perf_counter()
    total = 0
    for number in range(int(sys.argv[1])):
        total += number * number % 7
    print(json.dumps({"total": time.perf_counter() - start}), flush=True)


for _ in range(SLEEPERS):
    threading.Thread(target=descend, args=(threading.Event().wait,), daemon=True).start()
time.sleep(0.3)  # A profiler has attached by then.
descend(work)
