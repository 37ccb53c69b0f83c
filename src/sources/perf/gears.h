// Chooses between the two streams of waits' stacks: every switch while that is cheap, otherwise the kernel's
// rate-limited sampling. That alone would skip switches after each burst, even at low rates.
#pragma once

#include "sources/perf/taps.h"

struct gears {
	struct taps *taps;
	bool shiftable; // Both streams are open.
	bool limited;
	uint64_t switches; // Off a CPU, beyond what the budget has paid for.
	uint64_t shifted_ns;
};

// Call every round.
void gears_keep_to_budget(struct gears *gears, uint64_t now_ns, uint64_t elapsed_ns);
