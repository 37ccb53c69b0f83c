// Chooses between the two streams of waits' stacks.
#include "sources/perf/gears.h"

#include "base/number.h"

// A shift visits every thread's events.
#define LIMITED_AT_LEAST_NS (200 * NS_PER_MS)

enum {
	SWITCHES_PER_CPU_SECOND = 4000,
	BURST_SWITCHES = 1000,
};

void gears_keep_to_budget(struct gears *gears, uint64_t now_ns, uint64_t elapsed_ns)
{
	uint64_t paid = taps_allowance(gears->taps, SWITCHES_PER_CPU_SECOND, elapsed_ns);

	gears->switches = MIN(excess(gears->switches, paid), BURST_SWITCHES);

	bool should_limit = gears->limited
				    ? gears->switches || now_ns - gears->shifted_ns < LIMITED_AT_LEAST_NS
				    : gears->switches == BURST_SWITCHES;

	if (!gears->shiftable || should_limit == gears->limited)
		return;
	gears->limited = should_limit;
	gears->shifted_ns = now_ns;
	taps_enable(gears->taps, should_limit ? STREAM_SOME_WAITS : STREAM_EVERY_WAIT, true);
	taps_enable(gears->taps, should_limit ? STREAM_EVERY_WAIT : STREAM_SOME_WAITS, false);
}
