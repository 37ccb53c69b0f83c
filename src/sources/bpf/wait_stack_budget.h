// Bounds what the stacks of waits may cost a second, over all threads, by raising the wait threshold.
#pragma once

#include <stdint.h>

struct budget {
	uint64_t bytes_per_s;
	uint64_t asked_ns, threshold_ns; // The user's, and the one in force.
	uint64_t most_ns;
	uint64_t checked_ns, spent_bytes;
	uint64_t savings_bytes; // Lets a burst pass.
};

struct budget budget_start(uint64_t bytes_per_s, uint64_t threshold_ns, uint64_t most_ns, uint64_t now_ns);
// Takes the cost so far, and returns the threshold to use.
uint64_t budget_update(struct budget *budget, uint64_t spent_bytes, uint64_t now_ns);
