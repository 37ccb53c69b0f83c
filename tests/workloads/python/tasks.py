"""Leaves asyncio's tasks suspended, and prints the frames that asyncio itself reports for each."""
import asyncio
import json
import sys


async def take_connection(pool):
    async with pool:
        await asyncio.sleep(3600)


async def handle(pool):
    await take_connection(pool)


def frames_of(task):
    frames = [entry.frame for entry in asyncio.capture_call_graph(task).call_stack]
    return [(frame.f_code.co_qualname, frame.f_code.co_filename, frame.f_lineno) for frame in frames]


async def main():
    pool = asyncio.Semaphore(1)
    tasks = [asyncio.create_task(handle(pool)) for _ in range(int(sys.argv[1]))]
    tasks[0].set_name("holder")
    await asyncio.sleep(0)
    print(json.dumps({task.get_name(): frames_of(task) for task in tasks[:20]}), flush=True)
    await asyncio.sleep(3600)


asyncio.run(main())
