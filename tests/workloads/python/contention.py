"""Short requests that wait for the GIL, which another thread holds through long calls."""
import threading
import time

done = False


def refresh_cache():
    while not done:
        sum(range(1500000))


def handle_request():
    time.sleep(0.001)


def serve():
    while not done:
        handle_request()


threads = [threading.Thread(target=refresh_cache, name="refresher of the cache")]
threads += [threading.Thread(target=serve, name=f"server-{number}") for number in range(3)]
for thread in threads:
    thread.start()
time.sleep(1.2)
done = True
