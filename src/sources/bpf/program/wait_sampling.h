// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Picks the waits that get a stack, and weighs them. It is plain arithmetic, which the unit tests run too.
// Whoever includes it defines INLINE, MIN, MAX and random_number().
#pragma once

#include "sources/bpf/records.h"

enum { MEAN_JITTER = 256, EARLY_THRESHOLD_DIVISOR = 16 };

// Short waits of one state that no stack has carried yet.
struct sum {
	uint64_t ns;           // How far they have come towards the next stack,
	uint64_t threshold_ns; // with stacks this far apart.
	int64_t spare_ns;      // Their true length less `ns`.
	uint32_t count;
	uint16_t jitter;      // In 256ths of the threshold: where the next stack is due.
	uint16_t early_waits; // How many more are held to the lower threshold of a new process.
};

INLINE uint16_t new_jitter(void)
{
	return MEAN_JITTER / 2 + random_number() % (MEAN_JITTER + 1);
}

INLINE uint64_t due_ns(uint64_t threshold_ns, const struct sum *sum)
{
	return threshold_ns * sum->jitter / MEAN_JITTER;
}

// Keeps the sum as far along, in thresholds, as it was. Otherwise the first wait after a fall, however short,
// would carry all that had been summed under the higher threshold.
INLINE void change_threshold(struct sum *sum, uint64_t threshold_ns)
{
	enum { STEPS = 1024 };
	uint64_t ns =
		sum->threshold_ns ? sum->ns * STEPS / sum->threshold_ns * threshold_ns / STEPS : sum->ns;

	if (ns < sum->ns)
		sum->count = sum->count * (ns * STEPS / sum->ns) / STEPS;
	sum->spare_ns += (int64_t)(sum->ns - ns);
	sum->ns = ns;
	sum->threshold_ns = threshold_ns;
}

// A brief process may end before its sum comes to a stack, so its first waits get their own more readily.
INLINE uint64_t exact_from_ns(struct sum *sum, uint64_t threshold_ns)
{
	if (!sum->early_waits)
		return threshold_ns;
	sum->early_waits--;
	return threshold_ns / EARLY_THRESHOLD_DIVISOR;
}

// The short way, which nearly all waits take. False if the wait needs sum_pick() instead.
INLINE bool sum_add_unpicked(struct sum *sum, uint64_t length_ns, uint64_t threshold_ns)
{
	if (sum->early_waits || length_ns >= threshold_ns || threshold_ns != sum->threshold_ns ||
	    sum->ns + length_ns >= due_ns(threshold_ns, sum))
		return false;
	sum->ns += length_ns;
	sum->count++;
	return true;
}

// Stacks fall at jittered points along the summed length of the short waits, and each carries the stretch
// before its point. What is left over stays in the sum, so a wait's expected weight is exactly its length.
// `part` has the wait's start and end, and gets the rest if the wait is picked.
INLINE bool sum_pick(struct sum *sum, struct part *part, uint64_t threshold_ns, uint32_t stride, bool whole)
{
	uint64_t length_ns = part->end_ns - part->start_ns;

	part->exact = whole || length_ns >= exact_from_ns(sum, threshold_ns);
	if (part->exact) {
		part->weight_ns = length_ns;
		part->count = 1;
		return true;
	}
	threshold_ns *= stride;
	if (threshold_ns != sum->threshold_ns)
		change_threshold(sum, threshold_ns);
	sum->ns += length_ns;
	sum->count++;
	uint64_t first_ns = due_ns(threshold_ns, sum);
	if (sum->ns < first_ns)
		return false;
	uint64_t left_ns = (sum->ns - first_ns) % threshold_ns;
	sum->jitter = new_jitter();
	if (left_ns >= due_ns(threshold_ns, sum)) { // This wait covers the next point too.
		left_ns -= due_ns(threshold_ns, sum);
		sum->jitter = new_jitter();
	}
	// No stack carries more than has really been waited.
	int64_t point_ns = (int64_t)(sum->ns - left_ns), waited_ns = (int64_t)sum->ns + sum->spare_ns;
	part->weight_ns = MAX(MIN(point_ns, waited_ns), 1);
	sum->spare_ns += point_ns - (int64_t)part->weight_ns;
	part->count = sum->count;
	sum->ns = left_ns;
	sum->count = 0;
	return true;
}
