// Merges short slices.
#include "export/coarsen_slices.h"

#include "base/number.h"

// A stretch begins as 1/4096 of the range, which is under a pixel on any screen. It grows fourfold in each of
// at most five passes, and stops at 1/16, which still shows a run's phases.
enum { FINEST_DIVISION = 4096, COARSEST_DIVISION = 16, GROWTH = 4 };

static bool can_merge(const struct slice *a, const struct slice *b, uint64_t stretch_ns)
{
	return a->thread == b->thread && a->waiter == b->waiter && a->stack == b->stack &&
	       a->name == b->name && a->state == b->state && a->wait_kind == b->wait_kind &&
	       a->start_ns / stretch_ns == b->start_ns / stretch_ns;
}

static void merge_within(marked_slice_list *slices, uint64_t stretch_ns)
{
	// For the current thread, from a hash of what makes slices alike to the last one's index plus one.
	AUTO(id_map) struct id_map latest = {0};
	size_t kept = 0;

	vector_for_each (marked, slices) {
		const struct slice *slice = &marked->slice;
		uint64_t key = ((uint64_t)slice->stack << 32 |
				(slice->waiter << 6 | slice->wait_kind << 2 | slice->state)) ^
			       scatter(marked->mark, UINT64_MAX);
		bool is_short = slice->end_ns - slice->start_ns < stretch_ns;

		if (kept && slices->items[kept - 1].slice.thread != slice->thread)
			id_map_free(&latest);
		uint64_t found = is_short ? id_map_get(&latest, key) : 0;
		struct slice *earlier = found && slices->items[found - 1].mark == marked->mark
						? &slices->items[found - 1].slice
						: NULL;
		if (earlier && can_merge(earlier, slice, stretch_ns)) {
			earlier->end_ns = MAX(earlier->end_ns, slice->end_ns);
			earlier->weight += slice->weight;
			earlier->count += slice->count;
			earlier->interval = NULL;
			continue;
		}
		slices->items[kept++] = *marked;
		if (is_short)
			id_map_set(&latest, key, kept);
	}
	slices->count = kept;
}

uint64_t coarsen(marked_slice_list *slices, size_t wanted, uint64_t duration_ns)
{
	uint64_t stretch_ns = 0;

	for (unsigned parts = FINEST_DIVISION; parts >= COARSEST_DIVISION && slices->count > wanted;
	     parts /= GROWTH) {
		stretch_ns = 1 + duration_ns / parts;
		merge_within(slices, stretch_ns);
	}
	return stretch_ns;
}
