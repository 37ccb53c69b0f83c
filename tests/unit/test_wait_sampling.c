// The BPF programs' own code for sampling waits: each call site must get its true time, on average.
#include "base/number.h"
#include "support/random.h"

static uint64_t seed;

#define INLINE static inline
#define random_number() ((uint32_t)random_below(&seed, UINT32_MAX))
#include "sources/bpf/program/wait_sampling.h"

#include "support/unit.h"

enum { SITES = 3, THRESHOLD_US = 1000 };

struct story {
	uint64_t lengths_us[SITES]; // The sites wait in turn, always for these times.
	uint32_t stride;
	unsigned rounds, threads;
	unsigned change_every; // Rounds after which the threshold goes up fourfold, or back. 0 for never.
};

struct outcome {
	uint64_t true_ns[SITES], weight_ns[SITES];
	uint64_t waits, counted_waits, stacks;
};

// As weigh() in scheduler.h.
static void wait_once(struct sum *sum, const struct story *story, unsigned site, uint64_t threshold_ns,
		      struct outcome *outcome)
{
	struct part part = {.end_ns = story->lengths_us[site] * NS_PER_US};

	outcome->true_ns[site] += part.end_ns;
	outcome->waits++;
	if (sum_add_unpicked(sum, part.end_ns, threshold_ns) ||
	    !sum_pick(sum, &part, threshold_ns, story->stride, false))
		return;
	outcome->weight_ns[site] += part.weight_ns;
	outcome->counted_waits += part.count;
	outcome->stacks++;
}

static uint64_t total(const uint64_t *by_site)
{
	return by_site[0] + by_site[1] + by_site[2];
}

// Checks on the way that no time is made up or lost: what no stack has carried is still in the sum.
static struct outcome play(struct story story)
{
	struct outcome outcome = {0};
	int64_t uncarried_ns = 0;

	seed = 1;
	for (unsigned thread = 0; thread < story.threads; thread++) {
		struct sum sum = {.jitter = new_jitter()};

		for (unsigned round = 0; round < story.rounds; round++) {
			bool is_raised = story.change_every && round / story.change_every % 2;

			for (unsigned site = 0; site < SITES; site++)
				wait_once(&sum, &story, site, THRESHOLD_US * NS_PER_US * (is_raised ? 4 : 1),
					  &outcome);
		}
		uncarried_ns += (int64_t)sum.ns + sum.spare_ns;
		assert_int_equal(total(outcome.weight_ns) + uncarried_ns, total(outcome.true_ns));
	}
	return outcome;
}

// Each story gives its rarest site over 10,000 stacks, so chance accounts for at most 1%.
static void assert_unbiased(struct story story)
{
	struct outcome outcome = play(story);

	for (unsigned site = 0; site < SITES; site++)
		assert_in_range(outcome.weight_ns[site], outcome.true_ns[site] / 100 * 97,
				outcome.true_ns[site] / 100 * 103);
}

static void a_brief_wait_is_not_charged_with_its_longer_neighbours(void **state)
{
	(void)state;
	assert_unbiased((struct story){{10, 300, 900}, 1, 1500000, 1, 0});
}

static void a_rhythm_of_exactly_one_threshold_does_not_fool_it(void **state)
{
	(void)state;
	assert_unbiased((struct story){{100, 400, 500}, 1, 200000, 1, 0});
}

static void waits_just_below_the_threshold_can_cover_two_points(void **state)
{
	(void)state;
	assert_unbiased((struct story){{999, 50, 999}, 1, 400000, 1, 0});
}

static void a_deep_stack_is_taken_less_often_but_as_fairly(void **state)
{
	struct story story = {{100, 400, 900}, 4, 600000, 1, 0};

	(void)state;
	assert_unbiased(story);
	assert_in_range(play(story).stacks, 600000 * 1400 / 4000 * 98 / 100,
			600000 * 1400 / 4000 * 102 / 100);
}

static void the_wait_after_a_change_of_threshold_gains_nothing(void **state)
{
	(void)state;
	assert_unbiased((struct story){{30, 300, 600}, 1, 1500000, 1, 100});
}

static void many_threads_of_a_hundred_stacks_each_add_up_fairly(void **state)
{
	(void)state;
	assert_unbiased((struct story){{100, 300, 700}, 1, 100, 2000, 0});
}

static void a_long_wait_is_exact_and_every_wait_is_counted(void **state)
{
	struct outcome outcome = play((struct story){{20, THRESHOLD_US, 70}, 1, 10000, 1, 0});

	(void)state;
	assert_int_equal(outcome.weight_ns[1], outcome.true_ns[1]);
	assert_in_range(outcome.counted_waits, outcome.waits - 2 * (2 * THRESHOLD_US / 90), outcome.waits);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_brief_wait_is_not_charged_with_its_longer_neighbours),
		cmocka_unit_test(a_rhythm_of_exactly_one_threshold_does_not_fool_it),
		cmocka_unit_test(waits_just_below_the_threshold_can_cover_two_points),
		cmocka_unit_test(a_deep_stack_is_taken_less_often_but_as_fairly),
		cmocka_unit_test(the_wait_after_a_change_of_threshold_gains_nothing),
		cmocka_unit_test(many_threads_of_a_hundred_stacks_each_add_up_fairly),
		cmocka_unit_test(a_long_wait_is_exact_and_every_wait_is_counted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
