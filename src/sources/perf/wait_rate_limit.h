// Chooses between the two events of waits' stacks: every switch while that is cheap, otherwise the kernel's
// rate-limited sampling. Using only the latter would skip switches after each burst, even at low rates.
#pragma once

#include "sources/perf/event_fds.h"

struct wait_rate_limit {
	struct event_fds *event_fds;
	bool shiftable; // Both events are open.
	bool limited;
	uint64_t switches; // How many more there have been lately than the allowed rate gives.
	uint64_t shifted_ns;
};

// Call every round.
void wait_rate_limit_keep_to_budget(struct wait_rate_limit *wait_rate_limit, uint64_t now_ns,
				    uint64_t elapsed_ns);
