// Limits costly look-ups to a share of the time, so that they cannot hold up the reading of threads.
#pragma once

#include "base/number.h"

// A zeroed one is full.
struct time_budget {
	uint64_t paid_until_ns;
	bool is_unlimited;
};

enum { TIME_BUDGET_SHARE = 10 }; // One part in this many.

// When work that starts now has to stop. 0 if there is no time for any.
static inline uint64_t time_budget_deadline(const struct time_budget *budget, uint64_t now_ns)
{
	const uint64_t longest_ns = 10 * NS_PER_MS; // Half of what perf's rings are sure to last.

	if (budget->is_unlimited)
		return UINT64_MAX;
	return now_ns >= budget->paid_until_ns ? now_ns + longest_ns : 0;
}

// Charges the CPU time since the thread's own clock showed `began_cpu_ns`.
static inline void time_budget_charge(struct time_budget *budget, uint64_t began_cpu_ns)
{
	const uint64_t burst_ns = 500 * NS_PER_MS; // Unused time is saved up for this long.

	budget->paid_until_ns = MAX(budget->paid_until_ns, saturating_sub(monotonic_ns(), burst_ns)) +
				(clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_cpu_ns) * TIME_BUDGET_SHARE;
}
