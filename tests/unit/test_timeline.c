// The timeline's division of time, and the joining of deferred stacks.
#include "base/number.h"
#include "support/random.h"
#include "support/unit.h"
#include "timeline/timeline.h"

enum { PID = 100, START_NS = 1000, PERIOD_NS = 10 };

struct story {
	struct timeline_rules rules;
	struct profile *profile, *earlier;
	struct timeline *timeline;
};

static int begin(void **state)
{
	struct story *story = *state = NEW(struct story);

	story->rules = (struct timeline_rules){.attributor = {PERIOD_NS, PERIOD_NS, 0, LABEL_RUNNING, false},
					       .has_wall_time = true};
	story->profile = profile_new();
	story->timeline = timeline_new(&(struct timeline_options){.rules = &story->rules,
								  .catalog = story->profile->catalog,
								  .sink = profile_sink(story->profile)});
	return 0;
}

static int end(void **state)
{
	struct story *story = *state;

	timeline_free(story->timeline);
	if (story->earlier)
		story->earlier->catalog = NULL;
	profile_free(story->earlier);
	profile_free(story->profile);
	free(story);
	return 0;
}

// Frames are words between semicolons.
static stack_id stack_of(struct story *story, const char *frames)
{
	struct catalog *catalog = story->profile->catalog;
	AUTO_FREE char *copy = copy_string(frames);
	stack_id stack = 0;
	char *rest = NULL;

	for (char *name = strtok_r(copy, ";", &rest); name; name = strtok_r(NULL, ";", &rest))
		stack = *name == '?' ? catalog_stack_base(catalog, WALK_NO_USER_STACK)
			: *name == '['
				? catalog_stack(catalog, stack, catalog_label(catalog, name))
				: catalog_stack(catalog, stack, catalog_kernel_function(catalog, name));
	return stack;
}

static void feed(struct story *story, uint64_t time, struct event event, const char *frames, uint64_t cookie)
{
	event.pid = PID;
	event.tid = event.tid ?: PID;
	event.time_ns = START_NS + time;
	event.stack = frames ? &(struct raw_stack){.cookie = cookie} : NULL;
	timeline_feed(story->timeline, &event, frames ? stack_of(story, frames) : 0);
}

static void born(struct story *story, uint64_t time, enum thread_state state)
{
	feed(story, time, (struct event){.type = EVENT_THREAD, .thread.state = state, .text = "main"}, NULL,
	     0);
}

static void become(struct story *story, uint64_t time, enum thread_state state)
{
	feed(story, time, (struct event){.type = EVENT_SWITCH, .to.state = state}, NULL, 0);
}

static void sample(struct story *story, uint64_t time, const char *frames)
{
	feed(story, time, (struct event){.type = EVENT_SAMPLE, .sample.running = true}, frames, 0);
}

static void fault(struct story *story, uint64_t time, int32_t tid, uint64_t cookie)
{
	feed(story, time,
	     (struct event){.type = EVENT_SAMPLE, .tid = tid, .sample = {.counted = true, .period = 1}},
	     "fault", cookie);
}

static void user_stack(struct story *story, uint64_t time, int32_t tid, uint64_t cookie, const char *frames)
{
	feed(story, time, (struct event){.type = EVENT_USER_STACK, .tid = tid}, frames, cookie);
}

static void procfs_sample(struct story *story, uint64_t began, uint64_t time, const char *frames)
{
	feed(story, time, (struct event){.type = EVENT_WAIT_STACK, .wait_stack.began_ns = START_NS + began},
	     frames, 0);
}

static void finish(struct story *story, uint64_t time)
{
	timeline_finish(story->timeline, START_NS + time);
	profile_finish(story->profile);
}

static uint64_t weight_of(struct story *story, const char *frames)
{
	stack_id stack = stack_of(story, frames);
	uint64_t weight = 0;

	vector_for_each (interval, &story->profile->intervals)
		weight += interval->stack == stack ? interval->weight : 0;
	return weight;
}

static uint64_t assert_adds_up(const struct profile *profile)
{
	uint64_t all_ns = 0;

	vector_for_each (thread, &profile->threads) {
		uint64_t sum_ns = 0;

		for (enum thread_state state = 0; state < STATE_COUNT; state++)
			sum_ns += thread->state_ns[state];
		assert_int_equal(sum_ns, thread->end_ns - thread->start_ns);
		all_ns += sum_ns;
	}
	return all_ns;
}

static void each_state_goes_to_its_own_stack(void **state)
{
	struct story *story = *state;

	born(story, 0, STATE_RUNNING);
	sample(story, 10, "main;parse");
	sample(story, 20, "main;parse");
	become(story, 24, STATE_BLOCKED);
	procfs_sample(story, 30, 31, "main;read");
	feed(story, 74, (struct event){.type = EVENT_WAKE, .tid = 7, .wake = {PID, WAKER_DISK}}, "irq", 0);
	become(story, 76, STATE_RUNNING);
	sample(story, 82, "main;print");
	finish(story, 85);

	assert_int_equal(weight_of(story, "main;parse"), 20);
	assert_int_equal(weight_of(story, "main;read"), 52);
	assert_int_equal(weight_of(story, "main;print"), 13);
	assert_int_equal(story->profile->intervals.items[0].count, 2);
	assert_int_equal(story->profile->intervals.items[2].waker_kind, WAKER_DISK);
	assert_int_equal(assert_adds_up(story->profile), 85);
}

static void assert_runs(const struct interval *interval, uint64_t from, uint64_t to, uint32_t samples)
{
	assert_int_equal(interval->state, STATE_RUNNING);
	assert_int_equal(interval->start_ns - START_NS, from);
	assert_int_equal(interval->end_ns - START_NS, to);
	assert_int_equal(interval->weight, to - from);
	assert_int_equal(interval->count, samples);
}

static void running_time_before_a_wait_is_written_before_it(void **state)
{
	struct story *story = *state;

	born(story, 0, STATE_RUNNING);
	sample(story, 10, "main;parse");
	become(story, 17, STATE_BLOCKED);
	become(story, 500, STATE_RUNNING);
	sample(story, 503, "main;print");
	become(story, 505, STATE_BLOCKED);
	become(story, 600, STATE_RUNNING);
	become(story, 601, STATE_BLOCKED);
	finish(story, 900);

	const struct interval *intervals = story->profile->intervals.items;
	assert_runs(&intervals[1], 10, 17, 0);
	assert_runs(&intervals[3], 500, 503, 1);
	assert_runs(&intervals[4], 503, 505, 0);
	assert_runs(&intervals[6], 600, 601, 0);
	assert_int_equal(weight_of(story, "main;print"), 13);
	assert_int_equal(assert_adds_up(story->profile), 900);
}

static void time_without_a_stack_is_named_and_not_given_to_a_neighbour(void **state)
{
	struct story *story = *state;

	born(story, 0, STATE_RUNNING);
	sample(story, 10, "main");
	become(story, 100, STATE_BLOCKED);
	become(story, 103, STATE_RUNNING);
	become(story, 103, STATE_BLOCKED);
	procfs_sample(story, 90, 110, "stale");
	finish(story, 200);

	assert_int_equal(weight_of(story, "main"), 2 * PERIOD_NS);
	assert_int_equal(weight_of(story, LABEL_RUNNING), 80);
	assert_int_equal(weight_of(story, LABEL_SHORT_WAITS), 3);
	assert_int_equal(weight_of(story, LABEL_UNSAMPLED_WAIT), 97);
}

static void a_wait_written_in_pieces_reads_as_one(void **state)
{
	struct story *story = *state;

	born(story, 0, STATE_BLOCKED);
	procfs_sample(story, 1, 2, "main;poll");
	timeline_checkpoint(story->timeline, START_NS + 100);
	timeline_checkpoint(story->timeline, START_NS + 200);
	assert_int_equal(weight_of(story, "main;poll"), 200);
	become(story, 250, STATE_RUNNING);
	finish(story, 250);

	assert_int_equal(story->profile->intervals.count, 1);
	assert_int_equal(story->profile->intervals.items[0].weight, 250);
	assert_int_equal(story->profile->intervals.items[0].flags, INTERVAL_EXACT | INTERVAL_BEGAN_EARLIER);
}

static void a_reading_is_discarded_if_the_thread_ran_meanwhile(void **state)
{
	struct story *story = *state;
	struct wait_part ended = {START_NS, START_NS + 50, 50, 1, true};

	story->rules.sums = true;
	born(story, 0, STATE_BLOCKED);
	feed(story, 50, (struct event){.type = EVENT_WAIT, .wait.blocked = ended}, "true", 0);
	procfs_sample(story, 40, 60, "torn");
	finish(story, 50);

	assert_int_equal(weight_of(story, "true"), 50);
	assert_int_equal(weight_of(story, "torn"), 0);
}

static void short_waits_keep_the_outsider_that_ended_each(void **state)
{
	struct story *story = *state;
	const char *names[] = {"alice", "bob"};

	story->rules.sums = true;
	born(story, 0, STATE_RUNNING);
	for (uint64_t i = 0; i < COUNT_OF(names); i++) {
		struct wait_part part = {START_NS + 10 * i, START_NS + 10 * i + 5, 5, 1, false};

		feed(story, 10 * i + 5,
		     (struct event){
			     .type = EVENT_WAKE, .tid = 7, .text = names[i], .wake = {PID, WAKER_OUTSIDER}},
		     "write", 0);
		feed(story, 10 * i + 5, (struct event){.type = EVENT_WAIT, .wait.blocked = part}, "read", 0);
	}
	finish(story, 20);

	uint64_t bobs_ns = 0;
	vector_for_each (interval, &story->profile->intervals)
		if (strcmp(catalog_text(story->profile->catalog, interval->waker_name), "bob") == 0)
			bobs_ns += interval->weight;
	assert_int_equal(bobs_ns, 5);
}

static void a_whole_stack_on_resuming_replaces_a_truncated_reading(void **state)
{
	struct story *story = *state;
	struct wait_part ended = {START_NS, START_NS + 150, 150, 1, true};

	story->rules.sums = true;
	born(story, 0, STATE_BLOCKED);
	procfs_sample(story, 1, 2, "?;poll");
	timeline_checkpoint(story->timeline, START_NS + 100);
	feed(story, 150, (struct event){.type = EVENT_WAIT, .wait.blocked = ended}, "main;poll", 0);
	finish(story, 150);

	assert_int_equal(weight_of(story, "main;poll"), 150);
}

static void a_wait_that_was_read_stops_growing_once_the_thread_is_seen_running(void **state)
{
	struct story *story = *state;
	struct totals_event totals = {{[STATE_RUNNING] = 100}, START_NS + 100, STATE_RUNNING};

	story->rules.sums = true;
	born(story, 0, STATE_BLOCKED);
	procfs_sample(story, 1, 2, "main;poll");
	feed(story, 100, (struct event){.type = EVENT_SAMPLE, .sample = {.running = true, .running_ns = 100}},
	     "main;spin", 0);
	timeline_checkpoint(story->timeline, START_NS + 100);
	feed(story, 100, (struct event){.type = EVENT_TOTALS, .totals = totals}, NULL, 0);
	finish(story, 100);

	assert_int_equal(weight_of(story, "main;poll"), 0);
	assert_int_equal(assert_adds_up(story->profile), 100);
}

static void a_thread_that_is_woken_but_never_resumes_keeps_its_stack(void **state)
{
	struct story *story = *state;
	struct totals_event totals = {{[STATE_BLOCKED] = 150}, START_NS + 150, STATE_RUNNABLE};

	story->rules.sums = true;
	born(story, 0, STATE_BLOCKED);
	procfs_sample(story, 1, 2, "main;poll");
	timeline_checkpoint(story->timeline, START_NS + 100);
	feed(story, 150, (struct event){.type = EVENT_WAKE, .wake = {PID, WAKER_TIMER}}, NULL, 0);
	feed(story, 200, (struct event){.type = EVENT_TOTALS, .totals = totals}, NULL, 0);
	finish(story, 200);

	assert_int_equal(weight_of(story, "main;poll"), 200);
	assert_int_equal(story->profile->threads.items[0].state_ns[STATE_RUNNABLE], 50);
	assert_int_equal(assert_adds_up(story->profile), 200);
}

static void samples_join_their_stack_whether_early_or_late(void **state)
{
	struct story *story = *state;

	fault(story, 1, PID, 5);
	fault(story, 2, PID + 1, 5); // Another thread's cookie may have the same value.
	user_stack(story, 3, PID, 5, "main;read");
	fault(story, 4, PID, 5);
	user_stack(story, 5, PID + 1, 5, "worker;write");
	finish(story, 6);

	assert_int_equal(weight_of(story, "main;read;fault"), 2);
	assert_int_equal(weight_of(story, "worker;write;fault"), 1);
}

static void a_wrong_cookie_or_a_missing_stack_leaves_samples_truncated(void **state)
{
	struct story *story = *state;

	fault(story, 1, PID, 5);
	user_stack(story, 2, PID, 6, "main;read");
	fault(story, 3, PID, 7);
	finish(story, 4);

	assert_int_equal(weight_of(story, "?;fault"), 2);
	assert_int_equal(weight_of(story, "main;read;fault"), 0);
}

static void exit_and_exec_in_mid_call_keep_their_samples(void **state)
{
	struct story *story = *state;

	fault(story, 1, PID + 1, 5);
	feed(story, 2, (struct event){.type = EVENT_EXIT, .tid = PID + 1}, NULL, 0);
	fault(story, 3, PID + 1, 5);
	fault(story, 4, PID, 9);
	feed(story, 5, (struct event){.type = EVENT_EXEC, .text = "other"}, NULL, 0);
	user_stack(story, 6, PID, 9, "other_start");
	finish(story, 7);

	assert_int_equal(weight_of(story, "?;fault"), 3);
}

// The sink goes on pointing at `story->profile`, so its contents move out.
static void rotate(struct story *story, uint64_t time)
{
	timeline_cut(story->timeline, START_NS + time);
	story->earlier = NEW(struct profile);
	*story->earlier = *story->profile;
	*story->profile = (struct profile){.catalog = story->earlier->catalog};
	timeline_resume(story->timeline);
}

static void any_events_add_up_to_the_threads_life_even_across_a_rotation(void **state)
{
	static const char *const stacks[] = {"a", "a;b", "c"};

	for (uint64_t seed = 1; seed <= 300; seed++) {
		struct story *story = *state;
		uint64_t random = seed, time = 0, cookie = 1;

		born(story, 0, (enum thread_state)random_below(&random, 3));
		for (int step = 0; step < 200; step++) {
			const char *frames = stacks[random_below(&random, COUNT_OF(stacks))];
			uint64_t before = time;

			time += random_below(&random, random_below(&random, 4) ? 6 : 60);
			switch (random_below(&random, 8)) {
			case 0:
				feed(story, time,
				     (struct event){.type = EVENT_SAMPLE, .sample.running = true}, frames,
				     random_below(&random, 2) * cookie);
				break;
			case 1:
				user_stack(story, time, PID, cookie++, frames);
				break;
			case 2:
				procfs_sample(story, before, time, frames);
				break;
			case 3:
				feed(story, time,
				     (struct event){.type = EVENT_WAKE, .wake = {PID, WAKER_TIMER}}, NULL, 0);
				break;
			case 4:
				timeline_checkpoint(story->timeline, START_NS + time);
				break;
			default:
				become(story, time, (enum thread_state)random_below(&random, 3));
			}
			if (step == 100 && seed % 2)
				rotate(story, time);
		}
		finish(story, time);
		if (story->earlier)
			profile_finish(story->earlier);
		assert_int_equal(assert_adds_up(story->profile) +
					 (story->earlier ? assert_adds_up(story->earlier) : 0),
				 time);
		end(state);
		begin(state);
	}
}

static void a_child_has_the_command_line_of_its_parents_process(void **state)
{
	enum { WORKER = PID + 1, CHILD };
	struct story *story = *state;

	born(story, 0, STATE_RUNNING);
	feed(story, 0, (struct event){.type = EVENT_THREAD, .tid = WORKER, .text = "worker"}, NULL, 0);
	feed(story, 1, (struct event){.type = EVENT_COMMAND, .text = "server -d"}, NULL, 0);
	timeline_feed(story->timeline,
		      &(struct event){.type = EVENT_THREAD,
				      .pid = CHILD,
				      .tid = CHILD,
				      .time_ns = START_NS + 2,
				      .thread = {.parent_tid = WORKER, .forked = true}},
		      0);
	finish(story, 3);
	assert_string_equal(catalog_text(story->profile->catalog, story->profile->threads.items[2].command),
			    "server -d");
}

int main(void)
{
#define STORY(test) cmocka_unit_test_setup_teardown(test, begin, end)
	const struct CMUnitTest tests[] = {
		STORY(each_state_goes_to_its_own_stack),
		STORY(running_time_before_a_wait_is_written_before_it),
		STORY(time_without_a_stack_is_named_and_not_given_to_a_neighbour),
		STORY(a_wait_written_in_pieces_reads_as_one),
		STORY(a_reading_is_discarded_if_the_thread_ran_meanwhile),
		STORY(short_waits_keep_the_outsider_that_ended_each),
		STORY(a_whole_stack_on_resuming_replaces_a_truncated_reading),
		STORY(a_wait_that_was_read_stops_growing_once_the_thread_is_seen_running),
		STORY(a_thread_that_is_woken_but_never_resumes_keeps_its_stack),
		STORY(samples_join_their_stack_whether_early_or_late),
		STORY(a_wrong_cookie_or_a_missing_stack_leaves_samples_truncated),
		STORY(exit_and_exec_in_mid_call_keep_their_samples),
		STORY(a_child_has_the_command_line_of_its_parents_process),
		STORY(any_events_add_up_to_the_threads_life_even_across_a_rotation),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
