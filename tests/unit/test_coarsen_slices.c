// Merging slices to keep a page small.
#include "export/coarsen_slices.h"
#include "support/unit.h"

enum { THREADS = 3, STACKS = 4, MARKS = 2, SLICES_EACH = 20000, LONG_WEIGHT = 1000000 };

static void merging_moves_no_weight_and_spares_long_slices(void **state)
{
	static const struct interval interval;
	AUTO(vector) marked_slice_list slices = {0};
	uint64_t weights[THREADS][STACKS][STATE_COUNT][MARKS] = {0}, time_ns = 0, long_ones = 0;

	(void)state;
	srand48(1);
	for (uint32_t i = 0; i < THREADS * SLICES_EACH; i++) {
		struct slice slice = {.start_ns = i % SLICES_EACH ? time_ns : 0,
				      .weight = i % SLICES_EACH == 99 ? LONG_WEIGHT : 1 + lrand48() % 100,
				      .interval = &interval,
				      .thread = i / SLICES_EACH,
				      .stack = lrand48() % STACKS,
				      .state = lrand48() % STATE_COUNT};
		uint32_t mark = lrand48() % MARKS;

		time_ns = slice.end_ns = slice.start_ns + slice.weight;
		weights[slice.thread][slice.stack][slice.state][mark] += slice.weight;
		vector_push(&slices, (struct marked_slice){slice, mark});
	}
	assert_int_equal(coarsen(&slices, slices.count, time_ns), 0);
	uint64_t stretch_ns = coarsen(&slices, 5000, time_ns);
	assert_in_range(slices.count, 500, 5000);
	vector_for_each (marked, &slices) {
		const struct slice *slice = &marked->slice;

		assert_true(marked == slices.items || marked[-1].slice.thread < slice->thread ||
			    marked[-1].slice.start_ns < slice->start_ns);
		assert_true(slice->interval || slice->end_ns - slice->start_ns < 2 * stretch_ns);
		long_ones += slice->weight == LONG_WEIGHT;
		weights[slice->thread][slice->stack][slice->state][marked->mark] -= slice->weight;
	}
	assert_int_equal(long_ones, THREADS);
	assert_memory_equal(weights, (uint8_t[sizeof(weights)]){0}, sizeof(weights));
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(merging_moves_no_weight_and_spares_long_slices)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
