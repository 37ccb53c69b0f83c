// Blame where holds are shorter than a sampling period, and where thousands of threads queue.
#include "analysis/selection/selection.h"
#include "analysis/waits/wait_chains.h"
#include "base/number.h"
#include "support/sketch.h"
#include "support/unit.h"

struct story {
	char *text;
	size_t size;
	FILE *out;
};

static void begin_story(struct story *story, int threads)
{
	story->out = open_memstream(&story->text, &story->size);
	for (int tid = 1; tid <= threads; tid++)
		fprintf(story->out, "%d thread t\n", tid);
}

// Sampled once a millisecond.
static struct profile *end_story(struct story *story)
{
	fclose(story->out);

	struct profile *profile = sketch(story->text);
	profile->info.period_ns = NS_PER_MS;
	free(story->text);
	return profile;
}

// The percentage of the selection that goes to stacks which begin with `function`.
static unsigned blamed_on(const struct profile *profile, const struct query *query, const char *function)
{
	AUTO(selection) struct selection *selection = selection_new(profile, query, NULL);
	const struct catalog *catalog = profile->catalog;
	uint64_t weight = 0;

	selection_for_each (slice, selection) {
		frame_id root = (frame_id)(catalog_stack_root(catalog, slice->stack) - catalog->frames.items);

		weight += strcmp(catalog_function(catalog, root), function) == 0 ? slice->weight : 0;
	}
	return (unsigned)scale(weight, 100, selection->total.weight);
}

// Threads take a lock in turn for 0.2 ms each, and do other things for 0.1 ms after it. One hold in five has
// a sample, and so has one in five of what follows.
static struct profile *short_holds(int threads, int holds, const char *early, const char *late)
{
	struct story story;

	begin_story(&story, threads);
	for (int hold = 0; hold < holds; hold++) {
		int tid = 1 + hold % threads, next = 1 + (hold + 1) % threads;
		double start = 10 + 0.2 * hold, end = start + 0.2;

		fprintf(story.out, "%d wait %f %f lock by=%d waker=unlock\n", next,
			end - 0.2 * (threads - 1) + 0.1, end, tid);
		if (hold % 5 == 0)
			fprintf(story.out, "%d run %f %f %s\n", tid, start - 0.9, start + 0.1,
				hold < holds / 2 ? early : late);
		if (hold % 5 == 2)
			fprintf(story.out, "%d run %f %f outside\n", tid, end - 0.95, end + 0.05);
	}
	return end_story(&story);
}

static void a_hold_without_a_sample_is_like_those_that_have_one(void **state)
{
	AUTO(profile) struct profile *profile = short_holds(16, 1000, "hold", "hold");
	const struct query blame = {.view = VIEW_BLAME}, path = {.view = VIEW_CRITICAL_PATH};

	(void)state;
	assert_in_range(blamed_on(profile, &blame, "hold"), 97, 100);
	assert_in_range(blamed_on(profile, &path, "hold"), 93, 100);
}

static void holds_borrow_samples_from_their_own_part_of_the_run(void **state)
{
	AUTO(profile) struct profile *profile = short_holds(16, 1000, "load", "serve");
	const struct query early = {.view = VIEW_BLAME, .from_ns = 10 * NS_PER_MS, .to_ns = 80 * NS_PER_MS},
			   late = {.view = VIEW_BLAME, .from_ns = 130 * NS_PER_MS};

	(void)state;
	assert_in_range(blamed_on(profile, &early, "load"), 97, 100);
	assert_in_range(blamed_on(profile, &late, "serve"), 97, 100);
}

static void short_waits_go_to_what_their_waker_does_before_it_wakes_them(void **state)
{
	const struct query blame = {.view = VIEW_BLAME};
	struct story story;

	(void)state;
	begin_story(&story, 2);
	for (int at = 10; at < 400; at += 4) {
		fprintf(story.out, "1 short %d %d lock weight=1 count=5 by=2 waker=unlock\n", at - 4, at);
		fprintf(story.out, at % 12 == 2 ? "2 run %d.9 %d.9 hold\n" : "2 run %d.5 %d.5 outside\n",
			at - 2, at - 1);
	}
	AUTO(profile) struct profile *profile = end_story(&story);
	assert_int_equal(blamed_on(profile, &blame, "hold"), 100);
}

// Each thread begins to wait after the one before it, which wakes it.
static struct profile *long_queue(int threads)
{
	struct story story;

	begin_story(&story, threads);
	fprintf(story.out, "1 run 0 %d hold\n", 10 * threads);
	for (int tid = 2; tid <= threads; tid++)
		fprintf(story.out, "%d wait %d %d lock by=%d waker=unlock\n%d run %d %d hold\n", tid, tid,
			10 * threads + 3 * (tid - 2), tid - 1, tid, 10 * threads + 3 * (tid - 2),
			10 * threads + 3 * (tid - 1));
	return end_story(&story);
}

static void a_queue_of_any_length_leads_to_the_holder(void **state)
{
	AUTO(profile) struct profile *profile = long_queue(3000);

	(void)state;
	assert_int_equal(blamed_on(profile, &(struct query){.view = VIEW_BLAME}, "hold"), 100);
}

static void a_skip_ends_where_single_steps_would(void **state)
{
	enum { THREADS = 500 };
	AUTO(profile) struct profile *profile = long_queue(THREADS);
	AUTO(interval_index) struct interval_index *index = interval_index_new(profile);
	struct wait_chains *chains = wait_chains_new(index);
	unsigned short seed[3] = {1, 2, 3};

	(void)state;
	for (int round = 0; round < 2000; round++) {
		const struct interval *wait = interval_index_exact_after(
					      index, 1 + nrand48(seed) % (THREADS - 1), 0),
				      *last = wait;
		uint64_t time_ns = wait->end_ns - 1 - scatter(round, wait->weight / 4);

		for (const struct interval *next;
		     (next = interval_index_exact_before(index, last->waker_thread, time_ns)) &&
		     next->end_ns > time_ns;)
			last = next;
		assert_ptr_equal(wait_chains_skip(chains, wait, time_ns, time_ns + 1), last);
	}
	wait_chains_free(chains);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_hold_without_a_sample_is_like_those_that_have_one),
		cmocka_unit_test(holds_borrow_samples_from_their_own_part_of_the_run),
		cmocka_unit_test(short_waits_go_to_what_their_waker_does_before_it_wakes_them),
		cmocka_unit_test(a_queue_of_any_length_leads_to_the_holder),
		cmocka_unit_test(a_skip_ends_where_single_steps_would),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
