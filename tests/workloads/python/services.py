"""Programs with one planted cause each, chosen by the argument. The cause is always in the function `culprit`."""
import asyncio
import json
import sys
import time


def blocked_event_loop():
    def culprit():
        time.sleep(0.05)

    async def handle(number):
        await asyncio.sleep(0.001)
        if number % 4 == 0:
            culprit()

    async def serve():
        for number in range(16):
            await asyncio.gather(*(handle(number * 3 + extra) for extra in range(3)))
    asyncio.run(serve())


def standard_library():
    def culprit(text):
        return json.loads(text)

    text = json.dumps(list(range(20000)))
    while time.thread_time() < 0.6:
        culprit(text)


globals()[sys.argv[1]]()
