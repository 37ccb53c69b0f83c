// Compares each member of a pool with the pool's median.
#include "analysis/summary/outliers.h"

#include "base/number.h"

enum {
	POOL_MIN = 3,     // Of two that differ, neither is the odd one.
	OUTLIERS_MAX = 3, // More would crowd out other pools' rows.
	// Members that share work evenly stay within about twice each other, even in a brief run.
	RATIO = 3,
	NOTABLE_PERCENT = 5, // Of the recording's length, that the difference must come to.
};

// A thread that is ready to run is as busy as one that runs.
static uint64_t busy_weight(const struct pool_member *member)
{
	return member->total->weight - member->total->state_weight[STATE_BLOCKED];
}

static int compare_members(const void *left, const void *right)
{
	const struct pool_member *a = left, *b = right;

	return COMPARE(a->pool, b->pool) ?: COMPARE(busy_weight(b), busy_weight(a)) ?: COMPARE(a->total, b->total);
}

// The members are busiest first.
static void mark_in_pool(const struct pool_member *members, size_t count, uint64_t notable)
{
	uint64_t median = busy_weight(&members[count / 2]);

	for (size_t i = 0; i < MIN(count / 2, OUTLIERS_MAX); i++) {
		const struct pool_member *busy = &members[i], *stuck = &members[count - 1 - i];

		*busy->stands_apart = busy_weight(busy) >= MAX(median * RATIO, median + notable);
		// One that only lived briefly is not stuck.
		*stuck->stands_apart =
			median >= MAX(busy_weight(stuck) * RATIO, busy_weight(stuck) + notable) &&
			stuck->total->weight > members[count / 2].total->weight / 2;
	}
}

void mark_outliers(pool_members *members, const struct selection *selection)
{
	uint64_t whole = selection->in_ns ? selection->to_ns - selection->from_ns : selection->total.weight;

	vector_sort(members, compare_members);
	for (size_t first = 0, end = 0; first < members->count; first = end) {
		while (end < members->count && members->items[end].pool == members->items[first].pool)
			end++;
		if (end - first >= POOL_MIN)
			mark_in_pool(members->items + first, end - first,
				     scale(whole, NOTABLE_PERCENT, 100) + 1);
	}
}
