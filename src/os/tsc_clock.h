// Reads the time-stamp counter and the clock together, so that the one can be converted to the other.
#pragma once

#include <stdint.h>

struct clock_reading {
	uint64_t tsc, time_ns; // The time is monotonic_ns().
};

struct clock_reading tsc_clock_read(void);
