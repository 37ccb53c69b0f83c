// The per-thread state machine, told as stories.
#include "base/number.h"
#include "support/unit.h"
#include "timeline/context_switches.h"

enum { THRESHOLD = 1000, STACKS = 4 };

struct story {
	struct switches thread;
	struct wait_event last;
	unsigned reports;
	uint64_t blocked_ns[STACKS], runnable_ns[STACKS]; // By stack.
};

static void on_wait(void *context, uint64_t time_ns, const struct wait_event *wait, stack_id stack)
{
	struct story *story = context;

	assert_int_equal(time_ns, wait->runnable.end_ns);
	story->last = *wait;
	story->reports++;
	story->blocked_ns[stack] += wait->blocked.weight_ns;
	story->runnable_ns[stack] += wait->runnable.weight_ns;
}

// `began` is the start of a procfs sample, and 0 for a stack that the thread took of itself.
static void act(struct story *story, uint64_t time, const char *verb, stack_id stack, uint64_t began)
{
	static const char *const states[] = {"run", "preempt", "block"};
	struct switch_output output = {on_wait, story};

	for (enum thread_state state = 0; state < COUNT_OF(states); state++) {
		if (strcmp(verb, states[state]) == 0)
			switches_switch(&story->thread, time, state, output);
	}
	if (strcmp(verb, "wake") == 0)
		switches_wake(&story->thread, time);
	if (strcmp(verb, "sample") == 0)
		switches_seen_running(&story->thread, time, output);
	if (strcmp(verb, "stack") == 0)
		switches_wait_stack(&story->thread, time, &(struct wait_stack_event){.began_ns = began},
				    stack, output);
	if (strcmp(verb, "lose") == 0)
		switches_lose(&story->thread, time, output);
	if (strcmp(verb, "flush") == 0)
		switches_flush(&story->thread, output);
}

// Steps are "TIME VERB [STACK [BEGAN]]", for a thread that is running at time 0.
static struct story tell(const char *steps)
{
	AUTO_FREE char *text = copy_string(steps);
	struct story story = {0};

	switches_start(&story.thread, 0, STATE_RUNNING, THRESHOLD);
	for (char *rest = text, *step; (step = strsep(&rest, ";"));) {
		uint64_t time = strtoull(step, &step, 10);
		char *verb = step + 1, *numbers = strchrnul(verb, ' ');
		stack_id stack = strtoul(numbers, &step, 10);
		uint64_t began = strtoull(step, NULL, 10);

		*numbers = '\0';
		act(&story, time, verb, stack, began);
	}
	return story;
}

static void assert_totals(const struct story *story, uint64_t running, uint64_t runnable, uint64_t blocked,
			  uint64_t lost)
{
	const uint64_t expected[STATE_COUNT] = {running, runnable, blocked, lost};

	assert_memory_equal(story->thread.totals.state_ns, expected, sizeof(expected));
	assert_int_equal(story->thread.totals.since_ns, running + runnable + blocked + lost);
}

static void a_long_wait_is_exact_in_both_parts(void **state __attribute__((unused)))
{
	struct story story = tell("9 stack 1; 10 block; 5010 wake; 7010 run");

	assert_totals(&story, 10, 2000, 5000, 0);
	assert_true(story.last.blocked.exact && story.last.runnable.exact);
	assert_int_equal(story.last.blocked.start_ns, 10);
	assert_int_equal(story.last.blocked.end_ns, 5010);
	assert_int_equal(story.blocked_ns[1], 5000);
	assert_int_equal(story.runnable_ns[1], 2000);
}

static void without_a_wake_up_all_is_blocked(void **state __attribute__((unused)))
{
	struct story story = tell("10 block; 5010 run; 5020 wake; 5030 preempt; 5040 wake; 5050 run");

	assert_totals(&story, 30, 20, 5000, 0);
}

static void a_wait_never_gets_anothers_stack(void **state __attribute__((unused)))
{
	struct story story = tell("9 stack 1; 10 block; 2010 run; 2020 block; 5020 run");

	assert_int_equal(story.blocked_ns[1], 2000);
	assert_int_equal(story.blocked_ns[0], 3000);
}

static void a_reading_counts_only_within_one_wait(void **state __attribute__((unused)))
{
	struct story story =
		tell("10 block; 2010 run; 2020 block; 2030 stack 1 2000; 5020 run; 5030 stack 2 5025;"
		     "5040 block; 5060 stack 3 5050; 9040 run");

	assert_int_equal(story.blocked_ns[0], 5000);
	assert_int_equal(story.blocked_ns[3], 4000);
}

static void a_short_wait_with_a_stack_carries_its_like(void **state __attribute__((unused)))
{
	struct story story = tell("0 block; 300 run; 300 block; 9300 run; 9300 block; 9305 run;"
				  "9400 stack 1; 9400 block; 9710 run");

	assert_int_equal(story.reports, 2);
	assert_false(story.last.blocked.exact);
	assert_int_equal(story.last.blocked.count, 2);
	assert_int_equal(story.blocked_ns[1], 610);
}

static void a_missing_switch_in_is_lost_time_unless_a_sample_stands_in(void **state __attribute__((unused)))
{
	struct story lost = tell("10 block; 50 block; 60 run"),
		     seen = tell("10 block; 40 sample; 50 block; 60 run");

	assert_totals(&lost, 10, 0, 10, 40);
	assert_totals(&seen, 20, 0, 40, 0);
}

static void a_loss_lasts_until_the_state_is_known_again(void **state __attribute__((unused)))
{
	struct story story =
		tell("10 block; 2010 lose; 3100 stack 1 3010; 8010 run; 8020 lose; 8030 sample; 8040 block");

	assert_totals(&story, 30, 0, 7000, 1010);
	assert_int_equal(story.blocked_ns[0], 2000);
	assert_int_equal(story.blocked_ns[1], 5000);
}

static void a_flush_reports_a_finished_block_once(void **state __attribute__((unused)))
{
	struct story story = tell("0 stack 1; 0 block; 4000 wake; 4500 flush; 4600 flush; 6000 run");

	assert_int_equal(story.blocked_ns[1], 4000);
	assert_int_equal(story.runnable_ns[1], 2000);
}

static void time_never_runs_backwards(void **state __attribute__((unused)))
{
	struct story story = tell("100 block; 90 wake; 80 run; 70 lose; 110 run");

	assert_totals(&story, 100, 0, 0, 10);
}

static void wait_once(struct story *story, uint64_t length, stack_id stack)
{
	uint64_t now = story->thread.totals.since_ns + 1;

	if (stack)
		act(story, now, "stack", stack, 0);
	act(story, now, "block", 0, 0);
	act(story, now + length, "run", 0, 0);
}

static void stacks_picked_by_count_still_share_time_fairly(void **state __attribute__((unused)))
{
	struct story story = tell("0 run");
	uint64_t true_ns[STACKS] = {0};
	unsigned seed = 1;

	for (int i = 0; i < 200000; i++) {
		stack_id site = rand_r(&seed) % 20 ? 1 : 2;
		uint64_t length = site == 1 ? 10 : 600;

		true_ns[site] += length;
		wait_once(&story, length, rand_r(&seed) % 10 ? 0 : site);
	}
	for (stack_id site = 1; site <= 2; site++)
		assert_in_range(story.blocked_ns[site], true_ns[site] * 99 / 100, true_ns[site]);
}

static void a_phase_without_stacks_is_not_charged_to_the_next(void **state __attribute__((unused)))
{
	struct story story = tell("0 run");

	for (int i = 0; i < 10000; i++)
		wait_once(&story, 500, 0);
	wait_once(&story, 500, 1);
	assert_in_range(story.blocked_ns[1], 500, 64 * THRESHOLD);
	assert_int_equal(story.blocked_ns[0] + story.blocked_ns[1], 10001 * 500);
}

static uint64_t sum_of(const uint64_t *by_stack, const struct short_waits *classes)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < STACKS; i++)
		sum += by_stack[i];
	for (size_t i = 0; i < SHORT_WAIT_CLASSES; i++)
		sum += classes[i].sum_ns;
	return sum;
}

static void any_story_accounts_for_all_its_time(void **state __attribute__((unused)))
{
	static const char *const verbs[] = {"run",    "preempt", "block", "wake",
					    "sample", "stack",   "lose",  "flush"};
	struct story story = tell("0 run");
	uint64_t now = 5000;
	unsigned seed = 2;

	for (int i = 0; i < 100000; i++) {
		now += rand_r(&seed) % 1500 - 100;
		act(&story, now, verbs[rand_r(&seed) % COUNT_OF(verbs)], rand_r(&seed) % STACKS,
		    rand_r(&seed) % 2 ? now - 50 : 0);
	}
	act(&story, now + 1000, "run", 0, 0);

	const uint64_t *totals = story.thread.totals.state_ns;

	assert_totals(&story, totals[STATE_RUNNING], sum_of(story.runnable_ns, story.thread.short_runnable),
		      sum_of(story.blocked_ns, story.thread.short_blocked), totals[STATE_LOST]);
	assert_int_equal(story.thread.totals.since_ns, now + 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_long_wait_is_exact_in_both_parts),
		cmocka_unit_test(without_a_wake_up_all_is_blocked),
		cmocka_unit_test(a_wait_never_gets_anothers_stack),
		cmocka_unit_test(a_reading_counts_only_within_one_wait),
		cmocka_unit_test(a_short_wait_with_a_stack_carries_its_like),
		cmocka_unit_test(a_missing_switch_in_is_lost_time_unless_a_sample_stands_in),
		cmocka_unit_test(a_loss_lasts_until_the_state_is_known_again),
		cmocka_unit_test(a_flush_reports_a_finished_block_once),
		cmocka_unit_test(time_never_runs_backwards),
		cmocka_unit_test(stacks_picked_by_count_still_share_time_fairly),
		cmocka_unit_test(a_phase_without_stacks_is_not_charged_to_the_next),
		cmocka_unit_test(any_story_accounts_for_all_its_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
