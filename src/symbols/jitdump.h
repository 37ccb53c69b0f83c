// Parses jitdump, the timed log of generated code that Linux's jitdump-specification.txt describes.
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "symbols/jit_code.h"
#include "symbols/jitdump_clock.h"

// How far a file has been read. Starts zeroed, but for the clock.
struct jitdump {
	struct jitdump_clock clock;
	bool has_header;
	bool counts_cycles;  // Its times are the processor's counter, not CLOCK_MONOTONIC.
	uint64_t newest_ns;  // Of the records so far.
	uint64_t skip_bytes; // The rest of a record that the last input ended in.
};

// Takes the file's next bytes, and stops before a record whose name has not all come.
bool jitdump_parse(struct jitdump *dump, struct jit_code *code, struct cursor *in, struct error *err);
