// Reads the stacks of waits from outside while they last: the longest first, within a budget of time.
// The kernel's samples pick waits by count, before their lengths are known, and so miss rare long ones.
#pragma once

#include "sources/perf/census.h"

struct watcher {
	struct census *census;
	uint64_t paused_until_ns;
};

// Reads for a short while. Returns true if more waits are due and the budget allows them.
bool watcher_read(struct watcher *watcher);
// Reads the waits that are still open, at the end.
void watcher_read_rest(struct watcher *watcher);
