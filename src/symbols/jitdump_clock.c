// Undoes a time namespace's offset, and measures the cycle counter against the clock.
#include "symbols/jitdump_clock.h"

#include <unistd.h>

#include "base/number.h"
#include "base/time_namespace.h"

// A reading is good to about 0.1 us, so two that are this far apart give the rate to 1 part in 10,000.
enum { CALIBRATION_US = 1000 };

struct jitdump_clock jitdump_clock_start(int32_t pid)
{
	return (struct jitdump_clock){.namespace_offset_ns = time_namespace_offset_ns(pid),
				      .first = tsc_clock_read()};
}

uint64_t jitdump_clock_convert(struct jitdump_clock *clock, uint64_t timestamp, bool is_cycles)
{
	const struct clock_reading *first = &clock->first, *latest = &clock->latest;

	if (!is_cycles)
		return timestamp - (uint64_t)clock->namespace_offset_ns;
	if (!first->time_ns)
		return UINT64_MAX / 2 + timestamp / 2;
	if (!latest->time_ns)
		usleep(CALIBRATION_US);
	// NTP changes the clock's rate, so count back from a recent reading.
	if (timestamp >= latest->tsc)
		clock->latest = tsc_clock_read();

	uint64_t age_ns = scale(saturating_sub(latest->tsc, timestamp), latest->time_ns - first->time_ns,
				latest->tsc - first->tsc);

	return saturating_sub(latest->time_ns, age_ns);
}
