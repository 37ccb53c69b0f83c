// Chooses between the two events of waits' stacks.
#include "sources/perf/wait_rate_limit.h"

#include "base/number.h"

// Changing over takes an ioctl for each thread and CPU, so it is done at most a few times a second.
#define LIMITED_AT_LEAST_NS (200 * NS_PER_MS)

enum {
	// At some microseconds for each stack copy, this many cost the target a few percent.
	SWITCHES_PER_CPU_SECOND = 4000,
	BURST_SWITCHES = 1000, // Above that rate, as when a pool of threads starts.
};

void wait_rate_limit_keep_to_budget(struct wait_rate_limit *wait_rate_limit, uint64_t now_ns,
				    uint64_t elapsed_ns)
{
	uint64_t paid = event_fds_budget(wait_rate_limit->event_fds, SWITCHES_PER_CPU_SECOND, elapsed_ns);

	wait_rate_limit->switches = MIN(saturating_sub(wait_rate_limit->switches, paid), BURST_SWITCHES);

	bool should_limit = wait_rate_limit->limited
				    ? wait_rate_limit->switches ||
					      now_ns - wait_rate_limit->shifted_ns < LIMITED_AT_LEAST_NS
				    : wait_rate_limit->switches == BURST_SWITCHES;

	if (!wait_rate_limit->shiftable || should_limit == wait_rate_limit->limited)
		return;
	wait_rate_limit->limited = should_limit;
	wait_rate_limit->shifted_ns = now_ns;
	event_fds_enable(wait_rate_limit->event_fds, should_limit ? PLAN_SOME_WAITS : PLAN_EVERY_WAIT, true);
	event_fds_enable(wait_rate_limit->event_fds, should_limit ? PLAN_EVERY_WAIT : PLAN_SOME_WAITS, false);
}
