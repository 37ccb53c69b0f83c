// Finds the paths that gained or lost more than two runs of one program would differ by.
#pragma once

#include "analysis/diff_tree.h"

enum { DIFF_NOISE_PERCENT = 25 };

// It covers the node and all that it calls, less what other changes cover.
struct change {
	struct diff_leaf amount;
	bool is_cause; // It does not depend on other threads, and may explain their waits.
	bool knock_on; // A wait for other threads, which other changes explain.
};

struct diff {
	const struct selection *sides[SIDE_COUNT];
	struct diff_tree tree;
	VECTOR(struct change) changes; // The largest first, and knock-on ones last.
	double growth_percent; // The changes together, but for knock-on ones, against the old run's length.
};

// The selections must outlive the result, and be of one event. A path's running time must change by
// `noise_percent` to count; other bars follow from that.
struct diff *diff_new(const struct selection *old, const struct selection *new, double noise_percent);
void diff_free(struct diff *diff);
DEFINE_AUTO(diff)

static inline int64_t change_delta(const struct diff_leaf *amount)
{
	return (int64_t)(amount->weight[SIDE_NEW] - amount->weight[SIDE_OLD]);
}

static inline uint64_t diff_elapsed_ns(const struct diff *diff, enum diff_side side)
{
	return diff->sides[side]->to_ns - diff->sides[side]->from_ns;
}
