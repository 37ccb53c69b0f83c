"""The trace that one processor would write, encoded by libipt."""
import ctypes
import ctypes.util
import functools
import struct

PSB, PSBEND, FUP, TIP, TIP_PGE, TIP_PGD, TNT_8, TNT_64, MODE = range(3, 12)
TSC, TMA, MTC, OVF = 15, 16, 17, 20
SUPPRESSED, UPDATE_16, UPDATE_32, SIGN_EXTENDED_48 = range(4)
RETURN_STACK_SIZE = 64

# The counter runs at 2 GHz, and has filled the seven bytes that packets hold.
TIME_SHIFT, TIME_MULTIPLIER, FIRST_TSC = 31, 1 << 30, 5 << 56
TIME_ZERO = -(FIRST_TSC // 2) % 2**64
TSC_PER_CTC, MTC_SHIFT = 50, 3


def has_libipt():
    return bool(ctypes.util.find_library("ipt"))


@functools.cache
def encoder():
    library = ctypes.CDLL(ctypes.util.find_library("ipt"))
    library.pt_alloc_encoder.restype = ctypes.c_void_p
    space = ctypes.create_string_buffer(32)
    start = ctypes.addressof(space)
    config = struct.pack("<3Q104x", 128, start, start + len(space))
    return library, ctypes.c_void_p(library.pt_alloc_encoder(config)), space


@functools.cache
def packet(kind, *payload):
    library, handle, space = encoder()
    library.pt_enc_sync_set(handle, ctypes.c_uint64(0))
    size = library.pt_enc_next(handle, struct.pack(f"<{1 + len(payload)}Q", kind, *payload).ljust(64, b"\0"))
    assert size > 0, size
    return space.raw[:size]


class Processor:
    """`timing` is "mtc", "tsc" (at every pause) or None. With `defers`, targets wait for a full TNT."""

    def __init__(self, timing, defers, psb_bytes):
        self.timing, self.defers, self.psb_bytes = timing, defers, psb_bytes
        self.data = bytearray()
        self.bits, self.deferred, self.returns = [], [], []
        self.last_address, self.last_psb, self.last_mtc = 0, None, None

    def flush(self):
        if self.bits:
            value = functools.reduce(lambda value, bit: value << 1 | bit, self.bits)
            self.data += packet(TNT_8 if len(self.bits) <= 6 else TNT_64, len(self.bits), value)
        self.data += b"".join(self.deferred)
        self.bits, self.deferred = [], []

    def write(self, kind, *payload):
        self.flush()
        self.data += packet(kind, *payload)

    def compressed(self, address):
        last, self.last_address = self.last_address, address
        for compression, bits in ((UPDATE_16, 16), (UPDATE_32, 32)):
            if address >> bits == last >> bits:
                return compression, address % 2**bits
        return SIGN_EXTENDED_48, address % 2**48

    def write_address(self, kind, address):
        self.write(kind, *self.compressed(address))

    def conditional(self, taken):
        self.bits.append(int(taken))
        if len(self.bits) == (20 if self.defers else 6):
            self.flush()

    def jump(self, target):
        if self.defers and self.bits:
            self.deferred.append(packet(TIP, *self.compressed(target)))
        else:
            self.write_address(TIP, target)

    def call(self, return_address):
        self.returns = [*self.returns[1 - RETURN_STACK_SIZE:], return_address]

    def leave(self, target):
        if self.returns and self.returns.pop() == target:
            self.conditional(True)
        else:
            self.write_address(TIP, target)

    def pause(self):
        self.write(TIP_PGD, SUPPRESSED, 0)

    def stamp(self, time_ns):
        tsc = FIRST_TSC + 2 * time_ns
        if self.timing:
            self.write(TSC, tsc % 2**56)
        if self.timing == "mtc":
            self.write(TMA, tsc // TSC_PER_CTC % 2**16 | tsc % TSC_PER_CTC << 16)
            self.last_mtc = tsc // TSC_PER_CTC >> MTC_SHIFT

    def tick(self, time_ns):
        """An MTC packet does not wait for the conditional branches before it."""
        now = (FIRST_TSC + 2 * time_ns) // TSC_PER_CTC >> MTC_SHIFT
        while self.last_mtc is not None and self.last_mtc < now:
            self.last_mtc += 1
            self.data += packet(MTC, self.last_mtc % 256)

    def synchronise(self, time_ns, address=None):
        """Writes a PSB packet if one is due. `address` is None during a pause."""
        if self.last_psb is not None and len(self.data) - self.last_psb < self.psb_bytes:
            return
        self.write(PSB)
        self.last_psb, self.last_address, self.returns = len(self.data), 0, []
        self.stamp(time_ns)
        self.write(MODE, 1 << 32)
        if address:
            self.write_address(FUP, address)
        self.write(PSBEND)

    def overflow(self, since, address):
        """Drops what was written from the offset `since` on, and resumes at `address`."""
        self.flush()
        del self.data[since:]
        self.last_address, self.returns = 0, []
        self.write(OVF)
        self.write(FUP, SIGN_EXTENDED_48, address % 2**48)
        self.last_address = address
