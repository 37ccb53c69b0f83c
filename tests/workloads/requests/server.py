"""A server with a thread for each client, which answers lines. Usage: server.py ADDRESS [UPSTREAM-PORT]

ADDRESS is 127.0.0.1, ::1 or a path. It prints its port, and a line's word says what it does before it replies.
"""
import gc
import os
import queue
import socket
import sys
import threading
import time

durations_ns: list[int] = []
jobs: "queue.Queue[socket.socket]" = queue.Queue()
heap: list[list[int]] = []


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


def audit_remote():
    with socket.create_connection(("127.0.0.1", int(sys.argv[2]))) as upstream:
        upstream.sendall(b"audit\n")
        upstream.recv(1)


def render_report():
    time.sleep(0.08)


def work_off_jobs():
    while True:
        client = jobs.get()
        render_report()
        client.sendall(b"\n")


def handle(client, word):
    if word == b"audit":
        audit_remote()
    elif word == b"hoard":
        heap.extend([number] for number in range(1_500_000))
    elif word == b"collect":
        gc.collect()
    elif word == b"spin":
        spin(0.001)
    elif word == b"pause":
        client.sendall(b"begun")
        time.sleep(0.4)
    elif word == b"hang":
        threading.Event().wait()
    elif word == b"timings":
        client.sendall(b" ".join(b"%d" % ns for ns in durations_ns))
    elif word == b"file":
        with open(__file__, "rb") as source:
            client.sendall(b"begun")
            time.sleep(0.1)
            os.sendfile(client.fileno(), source.fileno(), 0, len(source.readline()))
        return False
    elif word == b"delegate":
        jobs.put(client)
        return False
    return True


def serve(client):
    while line := client.recv(4096):
        start_ns = time.monotonic_ns()
        if handle(client, line.strip()):
            durations_ns.append(time.monotonic_ns() - start_ns)
            client.sendall(b"\n")


def main(address):
    family = socket.AF_UNIX if "/" in address else socket.AF_INET6 if ":" in address else socket.AF_INET
    listener = socket.create_server(address if family == socket.AF_UNIX else (address, 0), family=family)
    gc.disable()
    threading.Thread(target=work_off_jobs).start()
    print(0 if family == socket.AF_UNIX else listener.getsockname()[1], flush=True)
    while True:
        client = listener.accept()[0]
        if family != socket.AF_UNIX:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=serve, args=(client,)).start()


main(sys.argv[1])
