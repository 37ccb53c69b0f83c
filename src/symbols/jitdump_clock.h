// Converts a jitdump's times to the recording's clock.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "os/tsc_clock.h"

// Zeroed, it is for a recording from a file.
struct jitdump_clock {
	int64_t namespace_offset_ns;
	struct clock_reading first, latest;
};

// For a process that is running now.
struct jitdump_clock jitdump_clock_start(int32_t pid);
// Cycles cannot be converted for a file. They then become times far in the future, in the same order.
uint64_t jitdump_clock_convert(struct jitdump_clock *clock, uint64_t timestamp, bool is_cycles);
