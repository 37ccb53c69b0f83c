// Reads the stacks of waits from outside while they last: the longest first, within a budget of time.
// The kernel's samples pick waits by count, before their lengths are known, and so miss rare long ones.
#pragma once

#include "sources/perf/thread_tracker.h"

struct wait_poller {
	struct thread_tracker *tracker;
	uint64_t paused_until_ns;
};

// Reads for a short while. Returns true if more waits are due and the budget allows them.
bool wait_poller_read(struct wait_poller *wait_poller);
// Reads the waits that are still open, at the end.
void wait_poller_read_rest(struct wait_poller *wait_poller);
