"""Keeps the interpreter busy in many different C stacks for the given number of seconds."""
import json
import re
import sys
import time
import zlib


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


end = time.process_time() + float(sys.argv[1])
while time.process_time() < end:
    text = json.dumps([{"id": n, "tags": [str(n), {"square": n * n}]} for n in range(2000)])
    sorted(json.loads(text), key=lambda row: row["tags"][0])
    re.findall(r'"(\w+)": (\d+)', text)
    zlib.compress(text.encode())
    fibonacci(20)
