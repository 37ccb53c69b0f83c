"""Waits for one kind of thing, as the first argument says, and prints as JSON what a profiler should name."""
import ctypes
import fcntl
import json
import mmap
import os
import select
import selectors
import socket
import struct
import sys
import threading
import time

ROUNDS, PAUSE_S = int(os.environ.get("ROUNDS", 5)), float(os.environ.get("PAUSE_S", 0.04))
children = []


def tell(**facts):
    print(json.dumps(facts), flush=True)


def spawn(name, work):
    """Runs `work` in a process of that name, which ends with this one."""
    pid = os.fork()
    if not pid:
        PR_SET_PDEATHSIG, PR_SET_NAME, SIGKILL = 1, 15, 9
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, SIGKILL)
        ctypes.CDLL(None).prctl(PR_SET_NAME, name.encode())
        work()
        os._exit(0)
    children.append(pid)
    return pid


def address_of(sock):
    name = sock.getsockname()
    return name if sock.family == socket.AF_UNIX else ("[%s]:%d" if ":" in name[0] else "%s:%d") % name[:2]


def listen(family=socket.AF_INET, backlog=8):
    listener = socket.socket(family)
    listener.bind({socket.AF_INET: ("127.0.0.1", 0), socket.AF_INET6: ("::1", 0),
                   socket.AF_UNIX: os.path.abspath("server.sock")}[family])
    listener.listen(backlog)
    return listener


def connect(listener):
    client = socket.socket(listener.family)
    client.connect(listener.getsockname())
    return client


def start_slow_server(family=socket.AF_INET):
    listener = listen(family)

    def serve():
        connection = listener.accept()[0]
        while connection.recv(1):
            time.sleep(PAUSE_S)
            connection.send(b"!")
    spawn("upstream", serve)
    return listener


def ask(family, timeout=None):
    upstream = start_slow_server(getattr(socket, family))
    with connect(upstream) as client:
        client.settimeout(timeout and float(timeout))
        tell(upstream=address_of(upstream))
        for _ in range(ROUNDS):
            client.send(b"?")
            client.recv(1)


def ask_by_udp(connected):
    server, client = socket.socket(type=socket.SOCK_DGRAM), socket.socket(type=socket.SOCK_DGRAM)
    server.bind(("127.0.0.1", 0))

    def serve():
        for _ in range(ROUNDS):
            sender = server.recvfrom(1)[1]
            time.sleep(PAUSE_S)
            server.sendto(b"!", sender)
    spawn("upstream", serve)
    if connected == "connected":
        client.connect(server.getsockname())
    tell(upstream=address_of(server))
    for _ in range(ROUNDS):
        client.sendto(b"?", server.getsockname())
        client.recv(1)


def serve(backlog):
    """Each client is late to connect, to make its second request, and to finish that."""
    listener = listen(backlog=int(backlog))

    def visit():
        for _ in range(ROUNDS):
            time.sleep(PAUSE_S)
            with connect(listener) as client:
                client.send(b"1")
                client.recv(1)
                for part in (b"2", b"3"):
                    time.sleep(PAUSE_S)
                    client.send(part)
                client.recv(1)
    spawn("client", visit)
    tell(listener=address_of(listener))
    for _ in range(ROUNDS):
        with listener.accept()[0] as connection:
            connection.send(connection.recv(1))
            connection.recv(1)
            connection.send(connection.recv(1))


def loop(kind, gap_s=0):
    """An event loop with a tick, which first has requests outstanding and then has nothing to do."""
    upstream, listener = start_slow_server(), listen()
    client, selector = connect(upstream), getattr(selectors, kind + "Selector")()
    for source in (*(os.pipe()[0] for _ in range(12)), listener, client):
        selector.register(source, selectors.EVENT_READ)
    began = time.monotonic()
    for _ in range(ROUNDS):
        time.sleep(float(gap_s))
        client.send(b"?")
        while not selector.select(PAUSE_S / 3):
            pass
        client.recv(1)
    asked = time.monotonic()
    for _ in range(ROUNDS):
        selector.select(PAUSE_S)
    tell(upstream=address_of(upstream), listener=address_of(listener), asking_s=asked - began,
         idle_s=time.monotonic() - asked)


def spent_one_shot():
    """An epoll set that still lists a socket with a request outstanding, but no longer waits for it."""
    silent, listener, epoll = listen(), listen(), select.epoll()
    client = connect(silent)
    epoll.register(listener, select.EPOLLIN)
    epoll.register(client, select.EPOLLOUT | select.EPOLLONESHOT)
    epoll.poll()
    client.send(b"?")
    tell(listener=address_of(listener), silent=address_of(silent))
    for _ in range(ROUNDS):
        epoll.poll(PAUSE_S)


def read_from_child(kind):
    ours, theirs = os.pipe() if kind == "pipe" else (end.detach() for end in socket.socketpair())

    def write():
        for _ in range(ROUNDS):
            time.sleep(PAUSE_S)
            os.write(theirs, b"!")
    tell(pid=spawn("producer", write))
    os.close(theirs)
    for _ in range(ROUNDS):
        os.read(ours, 1)


def lock(kind):
    """Another process holds a lock on other bytes of the file, and must not be named."""
    def take(start=0):
        fd = os.open("job.lock", os.O_RDWR | os.O_CREAT)
        if kind == "flock" and not start:
            fcntl.flock(fd, fcntl.LOCK_EX)
        else:
            fcntl.fcntl(fd, fcntl.F_OFD_SETLKW if kind == "ofd" else fcntl.F_SETLKW,
                        struct.pack("hhqqi4x", fcntl.F_WRLCK, os.SEEK_SET, start, 10, 0))

    def hold(start, seconds):
        take(start)
        os.write(taken[1], b"!")
        time.sleep(seconds)
    taken = os.pipe()
    spawn("bystander", lambda: hold(100, 2 * ROUNDS * PAUSE_S))
    os.read(taken[0], 1)
    pid = spawn("hoarder", lambda: hold(0, ROUNDS * PAUSE_S))
    os.read(taken[0], 1)
    tell(path=os.path.abspath("job.lock"), pid=pid)
    take()


def sync():
    """Both files get the same descriptor, which is closed at once."""
    for name in ("journal", "index") * 4 * ROUNDS:
        with open(name, "wb") as file:
            file.write(bytes(4 << 20))
            os.fsync(file.fileno())
    tell(paths=[os.path.abspath("journal"), os.path.abspath("index")])


def fault():
    with open("mapped", "w+b") as file:
        file.write(bytes(8 << 20))
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        with mmap.mmap(file.fileno(), 0) as pages:
            pages.madvise(mmap.MADV_RANDOM)
            sum(pages[::mmap.PAGESIZE])
    tell(path=os.path.abspath("mapped"))


def reuse():
    """While a read waits for a pipe, another thread closes its descriptor and opens a file under that number."""
    def replace(ours, theirs):
        time.sleep(PAUSE_S)
        os.close(ours)
        assert os.open("decoy", os.O_RDWR | os.O_CREAT) == ours
        os.write(theirs, b"!")
    for _ in range(ROUNDS):
        ends = os.pipe()
        meddler = threading.Thread(target=replace, args=ends)
        meddler.start()
        os.read(ends[0], 1)
        meddler.join()
        for end in ends:
            os.close(end)
    tell()


globals()[sys.argv[1]](*sys.argv[2:])
for child in children:
    os.kill(child, 9)
    os.waitpid(child, 0)
