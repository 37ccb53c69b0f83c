"""Keeps making and freeing code. outer_N calls only inner_N, both in the file made_N, on lines that follow from N."""
import sys
import time

end = time.thread_time() + float(sys.argv[1])
number = 1000
while time.thread_time() < end:
    number = 1000 + (number + 1) % 3000
    # A reader outside the process can name only code that lasts a while.
    calls = 10 if number % 20 else 400
    source = "\n" * (number % 7) + f"""def inner_{number}():
    return sum(range(500))
def outer_{number}():
    for _ in range({calls}): inner_{number}()
outer_{number}()
"""
    names = {}
    exec(compile(source, f"made_{number}", "exec"), names)
    names.clear()
