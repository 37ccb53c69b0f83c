// Finds the paths that gained or lost more than two runs of one program would differ by.
#pragma once

#include "analysis/diff/diff_tree.h"

// On a shared machine, the running time of most programs varies by less than this from run to run.
enum { DIFF_NOISE_PERCENT = 25 };

// A change in a node and all that it calls, less what the changes below it account for.
struct change {
	struct diff_leaf amount;
	bool is_cause; // It does not depend on other threads, and may explain their waits.
	bool knock_on; // A wait for other threads, which other changes explain.
};

struct diff {
	const struct selection *sides[SIDE_COUNT];
	struct diff_tree tree;
	VECTOR(struct change) changes; // The largest first, and knock-on ones last.
	// Both are against the old run's length.
	double growth_percent; // What the changes cost together. Never above 0 if the run was no longer and
			       // did no more.
	double work_growth_percent; // The change in all running, disk and sleep time, notable or not.
};

// The selections must outlive the result, and be of one event. A path's running time must change by
// `noise_percent` to count. The limits for waits are in proportion to that.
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
