// Skips along chains of waits. Of 2,000 threads that queue for a lock, each is woken by the one before it, so
// a walk from the last waiter to the holder would take 2,000 steps. This takes a few dozen.
#pragma once

#include "analysis/selection/interval_index.h"

// The index must outlive it.
struct wait_chains *wait_chains_new(const struct interval_index *interval_index);
void wait_chains_free(struct wait_chains *chains);

// `wait` is exact, covers the two times, and was ended by another thread. Returns a wait of the same kind as
// far down its chain as can be found at once: its waker's wait, that one's waker's, and so on, or else
// itself.
const struct interval *wait_chains_skip(struct wait_chains *chains, const struct interval *wait,
					uint64_t from_ns, uint64_t to_ns);
