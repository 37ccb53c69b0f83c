// Takes the least disturbed of a few readings.
#include "os/tsc_clock.h"

#include "base/number.h"
#include "os/arch/tsc.h"

enum { TRIES = 4 }; // An interrupt may spoil one, but hardly all.

struct clock_reading tsc_clock_read(void)
{
	struct clock_reading best = {0};
	uint64_t shortest = UINT64_MAX;

	for (int i = 0; i < TRIES; i++) {
		uint64_t before = tsc_now(), time_ns = monotonic_ns(), ticks = tsc_now() - before;

		if (ticks < shortest) {
			shortest = ticks;
			best = (struct clock_reading){before + ticks / 2, time_ns};
		}
	}
	return best;
}
