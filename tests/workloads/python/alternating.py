"""Two functions of one shape take turns many times a millisecond, and each calls a C library of its own."""
import hashlib
import time
import zlib

DATA = bytes(range(256)) * 7


def only_hashes():
    for _ in range(20):
        hashlib.sha512(DATA)


def only_checksums():
    for _ in range(80):
        zlib.crc32(DATA)


def hashing():
    only_hashes()


def checksumming():
    only_checksums()


end = time.thread_time() + 0.7
while time.thread_time() < end:
    for _ in range(5):
        hashing()
        checksumming()
