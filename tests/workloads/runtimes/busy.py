"""Parses, sorts, hashes and compresses, for as many milliseconds as the argument says."""
import hashlib
import json
import re
import sys
import time
import zlib

end = time.monotonic() + int(sys.argv[1]) / 1000
while time.monotonic() < end:
    text = json.dumps({str(i): [i, i / 7] for i in range(300)})
    words = sorted(re.findall(r"\d+", text), key=lambda word: int(word) % 97)
    hashlib.sha256(zlib.compress(repr((words, json.loads(text))).encode())).digest()
