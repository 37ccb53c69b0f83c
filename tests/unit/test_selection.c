// Selections in all three views, kinds of waits, and merging.
#include "analysis/merge/merge_profiles.h"
#include "analysis/selection/selection.h"
#include "analysis/summary/incomplete_stacks.h"
#include "analysis/waits/exit_wakers.h"
#include "analysis/waits/wakeup_graph.h"
#include "base/number.h"
#include "support/sketch.h"
#include "support/unit.h"

#define MS NS_PER_MS

static const struct query blame = {.view = VIEW_BLAME}, critical = {.view = VIEW_CRITICAL_PATH};

static uint64_t weight_in(const struct catalog *catalog, const slice_list *slices, const char *function)
{
	uint64_t weight = 0;

	vector_for_each (slice, slices) {
		stack_id stack = slice->stack;

		while (stack &&
		       strcmp(catalog_function(catalog, catalog->stacks.items[stack].frame), function) != 0)
			stack = catalog->stacks.items[stack].caller;
		weight += stack || !*function ? slice->weight : 0;
	}
	return weight;
}

static slice_list slices_of(const struct selection *selection)
{
	slice_list slices = {0};

	selection_for_each (slice, selection)
		vector_push(&slices, *slice);
	return slices;
}

static uint64_t selected_in(const struct selection *selection, const char *function)
{
	AUTO(vector) slice_list slices = slices_of(selection);

	return weight_in(selection->profile->catalog, &slices, function);
}

// `expected` is "function=MS ...", where an empty function stands for the total.
static void assert_selects(const char *story, struct query query, const char *expected)
{
	AUTO(profile) struct profile *profile = sketch(story);
	AUTO(selection) struct selection *selection = selection_new(profile, &query, NULL);
	AUTO_FREE char *copy = copy_string(expected);

	assert_non_null(selection);
	for (char *rest = copy; rest;) {
		char *value = strsep(&rest, " "), *function = strsep(&value, "=");
		uint64_t weight = selected_in(selection, function);

		if (weight != (uint64_t)(strtod(value, NULL) * MS))
			fail_msg("'%s' has %.6f ms, not %s", function, (double)weight / MS, value);
	}
}

static void a_range_takes_samples_only_from_outside_exact_waits(void **state)
{
	const char *story = "1 thread a\n 1 run 0 104 work weight=4\n 1 wait 2 102 nap";

	(void)state;
	assert_selects(story, (struct query){.from_ns = 10 * MS, .to_ns = 60 * MS}, "nap=50 work=0");
	assert_selects(story, (struct query){.to_ns = 12 * MS}, "nap=10 work=2");
	assert_selects(story, (struct query){.from_ns = 103 * MS}, "=1 work=1");
	assert_selects(story, (struct query){.from_ns = 200 * MS}, "=0");
	assert_selects(story, (struct query){.states = 1 << STATE_BLOCKED}, "=100");
	assert_selects(story, (struct query){.event = "cpu-clock"}, "=4");
}

static void blame_passes_over_those_who_only_handed_the_lock_on(void **state)
{
	(void)state;
	assert_selects("1 thread hog\n 2 thread b\n 3 thread c\n 1 run 0 20 hold\n 1 run 20 22 rest\n"
		       "2 wait 0 20 lock by=1\n 2 run 20 21 brief\n 2 run 21 22 rest\n"
		       "3 run 0 1 rest\n 3 wait 1 21 lock by=2\n 3 run 21 22 brief",
		       blame, "=40 hold=39 brief=1 lock=0");
}

static void waits_for_timers_and_disks_stay_with_the_waiter(void **state)
{
	const char *story = "1 thread a\n 2 thread b\n 2 wait 0 6 sync by=disk\n 2 wait 6 9 nap by=timer\n"
			    "2 queue 9 10 nap\n 1 wait 0 10 lock by=2\n 1 wait 10 15 forever unfinished";

	(void)state;
	assert_selects(story, blame, "=24 sync=12 [disk]=12 nap=7 [timer]=6 forever=5");
	assert_selects(story, critical, "=15 sync=6 nap=4 forever=5");
	assert_selects(story, (struct query){.view = VIEW_BLAME, .tids = {(int32_t[]){2}, 1, 1}}, "=9");
	assert_selects(story, (struct query){.view = VIEW_CRITICAL_PATH, .tids = {(int32_t[]){2}, 1, 1}},
		       "=10");
	assert_selects(story, (struct query){.view = VIEW_BLAME, .states = 1 << STATE_RUNNABLE}, "=1");
}

static void running_time_before_a_wait_goes_to_the_sample_that_carries_it(void **state)
{
	const char *story = "1 thread a\n 2 thread b\n 1 wait 0 20 reap by=2 waker=leave\n 2 queue 0 1 born\n"
			    "2 wait 4 12 nap by=timer\n 2 run 9 15 work weight=6\n 2 wait 15 18 nap by=timer";

	(void)state;
	assert_selects(story, (struct query){.view = VIEW_BLAME, .tids = {(int32_t[]){1}, 1, 1}},
		       "=20 work=6 nap=11 leave=2");
	assert_selects(story, critical, "=20 work=6 nap=11 leave=2");
}

static void short_waits_go_to_the_stack_that_woke_them(void **state)
{
	(void)state;
	assert_selects("1 thread a\n 2 thread b\n 1 short 0 10 read weight=4 by=2 waker=write\n"
		       "1 run 0 10 work weight=6\n 2 run 0 10 other",
		       critical, "=10 write=4 work=6");
}

static void the_critical_path_skips_a_job_that_ended_early(void **state)
{
	const char *story =
		"1 thread sh\n 2 thread slow parent=1\n 3 thread quick parent=1\n 1 run 0 2 start\n"
		"2 run 1 100 slow\n 3 run 2 30 quick\n 1 wait 2 30 wait4 by=3\n 1 wait 30 100 wait4 by=2\n"
		"1 run 100 110 finish";

	(void)state;
	assert_selects(story, critical, "=110 start=1 slow=99 quick=0 finish=10");
}

static void the_critical_path_starts_from_a_thread_that_matches_within_the_range(void **state)
{
	const char *story =
		"1 thread sh\n 2 thread sleep parent=1\n 3 thread sleep parent=1\n"
		"1 wait 0 40 wait4 by=3\n 2 wait 0 10 early by=timer\n 3 wait 10 40 late by=timer";
	struct query query = {.view = VIEW_CRITICAL_PATH, .comms = {(const char *[]){"sleep"}, 1, 1}};

	(void)state;
	assert_selects(story, query, "=10 early=10");
	query.from_ns = 10 * MS;
	query.to_ns = 30 * MS;
	assert_selects(story, query, "=20 late=20");
	query.from_ns = 40 * MS;
	query.to_ns = 0;
	assert_selects(story, query, "=0");
}

static void the_critical_path_finds_a_thread_by_an_earlier_name(void **state)
{
	AUTO(profile)
	struct profile *profile = sketch("1 thread last\n 1 wait 0 10 nap by=timer\n 1 run 10 15 work");
	const struct query query = {.view = VIEW_CRITICAL_PATH, .comms = {(const char *[]){"first"}, 1, 1}};

	(void)state;
	profile->intervals.items[0].name = catalog_string(profile->catalog, "first");
	AUTO(selection) struct selection *selection = selection_new(profile, &query, NULL);
	assert_int_equal(selection->total.weight, 15 * MS);
}

static void time_before_a_fork_continues_in_the_parent(void **state)
{
	(void)state;
	assert_selects("1 thread a\n 2 thread b\n 3 thread c parent=2\n 1 wait 0 50 read by=3\n"
		       "2 run 0 20 prepare\n 2 run 20 60 later\n 3 run 20 60 write",
		       critical, "=50 prepare=20 write=30 later=0");
}

static void joining_an_idle_worker_leads_back_to_the_joiner(void **state)
{
	(void)state;
	assert_selects("1 thread a\n 2 thread b pid=1 parent=1\n 1 run 0 50 work\n 1 wait 50 53 join by=2\n"
		       "1 run 53 60 work\n 2 run 1 20 early\n 2 wait 20 50 idle by=1\n 2 run 50 53 leave",
		       critical, "=60 work=57 leave=3");
}

static void a_cycle_of_wakers_ends_and_adds_up(void **state)
{
	(void)state;
	assert_selects("1 thread a\n 2 thread b\n 1 wait 0 10 x by=2\n 2 wait 0 10 y by=1", blame, "=20");
}

// Threads that run and wait at random, each wait ended by any thread at all.
static char *random_story(unsigned short *seed, int threads)
{
	char *story = NULL;
	size_t size;
	FILE *out = open_memstream(&story, &size);

	for (int tid = 1; tid <= threads; tid++)
		fprintf(out, tid > 1 ? "%d thread t parent=%d\n" : "%d thread t\n", tid, tid / 2);
	for (int tid = 1; tid <= threads; tid++) {
		for (long at = tid - 1, end = 300 + nrand48(seed) % 100, next; at < end; at = next) {
			next = at + 1 + nrand48(seed) % 30;
			if (nrand48(seed) % 2) {
				fprintf(out, "%d wait %ld %ld w by=%ld\n", tid, at, next,
					1 + nrand48(seed) % threads);
				continue;
			}
			fprintf(out, "%d run %ld %ld f%d weight=%.1f\n", tid, at, next, tid % 2,
				(double)(next - at) * 0.7);
			fprintf(out, "%d short %ld %ld s weight=%.1f\n", tid, at, next,
				(double)(next - at) * 0.3);
		}
	}
	fclose(out);
	return story;
}

static void every_view_adds_up_on_random_profiles(void **state)
{
	unsigned short seed[3] = {1, 2, 3};

	(void)state;
	for (int round = 0; round < 100; round++) {
		AUTO_FREE char *story = random_story(seed, 2 + round % 7);
		AUTO(profile) struct profile *profile = sketch(story);
		struct query wall = {.from_ns = round % 2 ? 33333333 : 0, .to_ns = round % 3 ? 250 * MS : 0};
		struct query blamed = wall, path = wall;

		blamed.view = VIEW_BLAME;
		path.view = VIEW_CRITICAL_PATH;
		AUTO(selection) struct selection *own = selection_new(profile, &wall, NULL);
		AUTO(selection) struct selection *charged = selection_new(profile, &blamed, NULL);
		AUTO(selection) struct selection *steps = selection_new(profile, &path, NULL);
		assert_int_equal(charged->total.weight, own->total.state_weight[STATE_BLOCKED]);
		assert_int_equal(steps->total.weight,
				 MIN(own->to_ns, profile->threads.items[0].end_ns) - own->from_ns);
	}
}

static void interleaved_intervals_come_out_by_thread_and_time(void **state)
{
	enum { INTERVALS = 50001 };
	AUTO(profile) struct profile *profile =
		sketch("1 thread a\n 2 thread b\n 3 thread c\n 1 run 0 1 f\n 2 run 0 1 f\n 3 run 0 1 f");
	struct interval interval = profile->intervals.items[0];
	unsigned short seed[3] = {7, 8, 9};
	uint64_t next_ns[3] = {0}, count = 0;

	(void)state;
	profile->intervals.count = 0;
	for (int i = 0; i < INTERVALS; i++) {
		interval.thread = nrand48(seed) % 3;
		interval.start_ns = SKETCH_START_NS + next_ns[interval.thread]++;
		interval.end_ns = interval.start_ns + 1;
		vector_push(&profile->intervals, interval);
	}
	profile_finish(profile);

	const struct query query = {0};
	AUTO(selection) struct selection *selection = selection_new(profile, &query, NULL);
	assert_int_equal(selection->picks.count, INTERVALS);
	for (uint32_t thread = 0; thread < 3; thread++) {
		assert_int_equal(selection->first_slice[thread], count);
		for (uint64_t ns = 0; ns < next_ns[thread]; ns++) {
			struct slice slice = selection_slice(selection, count++);

			assert_int_equal(slice.thread, thread);
			assert_int_equal(slice.start_ns, SKETCH_START_NS + ns);
		}
	}
}

static void sampled_blame_keeps_the_total_and_nearly_the_shares(void **state)
{
	AUTO_FREE char *story = random_story((unsigned short[]){4, 5, 6}, 1500);
	AUTO(profile) struct profile *profile = sketch(story);
	const struct query query = {.states = 1 << STATE_BLOCKED};
	AUTO(selection) struct selection *waits = selection_new(profile, &query, NULL);
	AUTO(interval_index) struct interval_index *interval_index = interval_index_new(profile);
	AUTO(wakeup_graph) struct wakeup_graph *graph = wakeup_graph_new(profile, interval_index);
	AUTO(vector) slice_list blocked = slices_of(waits);
	AUTO(vector) slice_list exact = {0};
	AUTO(vector) slice_list sampled = {0};

	(void)state;
	wakeup_graph_blame(graph, &blocked, SIZE_MAX, &exact);
	wakeup_graph_blame(graph, &blocked, exact.count, &sampled);
	assert_true(sampled.count < exact.count / 2);
	assert_int_equal(weight_in(profile->catalog, &sampled, ""), waits->total.weight);

	uint64_t truth = weight_in(profile->catalog, &exact, "f1"), margin = waits->total.weight / 50;
	assert_in_range(weight_in(profile->catalog, &sampled, "f1"), truth - margin, truth + margin);
}

static void kinds_come_from_whatever_the_back_end_gave(void **state)
{
	static const struct {
		const char *wait;
		enum wait_kind kind;
	} cases[] = {
		{"f;k:__x64_sys_fdatasync;k:__mutex_lock.constprop.0;k:schedule", WAIT_DISK},
		{"f;k:handle_mm_fault;k:io_schedule", WAIT_PAGE_FAULT},
		{"read;k:sock_read_iter;k:unix_stream_read_generic", WAIT_PIPE_OR_SOCKET},
		{"f;k:futex_wait_queue", WAIT_LOCK},
		{"f;k:get_signal;k:do_signal_stop;k:schedule call=epoll_wait", WAIT_STOPPED},
		{"f;k:kernel_clone;k:ptrace_notify;k:ptrace_stop.part.0", WAIT_STOPPED},
		{"f;k:__refrigerator", WAIT_STOPPED},
		{"f;k:get_signal;k:schedule;k:__schedule call=futex", WAIT_STOPPED},
		{"f;k:get_signal;k:do_coredump;k:io_schedule;k:schedule", WAIT_DISK},
		{"get_signal", WAIT_OTHER},
		{"f call=epoll_pwait2", WAIT_POLL},
		{"f call=wait4", WAIT_CHILD},
		{"f;__GI___clock_nanosleep;__syscall_cancel;__syscall_cancel_arch", WAIT_SLEEP},
		{"sleepy;waiter", WAIT_OTHER},
		{"read call=read", WAIT_OTHER},
		{"read call=read by=disk", WAIT_DISK},
		{"pselect;k:do_select by=1 waker=k:do_exit;k:do_notify_parent", WAIT_CHILD},
	};
	const struct query query = {0};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO_FREE char *story = format_string("1 thread a\n 1 wait 0 1 %s", cases[i].wait);
		AUTO(profile) struct profile *profile = sketch(story);
		AUTO(selection) struct selection *selection = selection_new(profile, &query, NULL);

		assert_string_equal(wait_kind_name(selection_slice(selection, 0).wait_kind),
				    wait_kind_name(cases[i].kind));
	}
}

static void a_stop_overrules_the_kind_of_the_call_that_it_interrupted(void **state)
{
	AUTO(profile) struct profile *profile = sketch("1 thread a\n 1 wait 0 1 read;k:do_signal_stop");
	const struct query query = {0};

	(void)state;
	profile->intervals.items[0].wait_kind = WAIT_PIPE_OR_SOCKET;
	AUTO(selection) struct selection *selection = selection_new(profile, &query, NULL);
	assert_int_equal(selection_slice(selection, 0).wait_kind, WAIT_STOPPED);
}

static void an_exit_is_taken_for_the_waker_that_perf_missed(void **state)
{
	AUTO(profile)
	struct profile *profile = sketch("1 thread sh\n 2 thread a parent=1\n 3 thread b parent=1\n"
					 "2 run 0 9 a\n 3 run 0 19 b\n 1 wait 0 10 sigsuspend\n 1 wait 10 20 "
					 "nanosleep\n 1 wait 20 30 x by=timer");

	(void)state;
	profile->info.abilities &= ~ABILITY_EXIT_WAKERS;
	infer_exit_wakers(profile);
	assert_int_equal(profile->intervals.items[0].waker_thread, 1);
	assert_int_equal(profile->intervals.items[0].wait_kind, WAIT_CHILD);
	assert_int_equal(profile->intervals.items[1].waker_kind, WAKER_UNKNOWN);
}

static void advice_suits_the_back_end(void **state)
{
	static const struct {
		uint32_t abilities;
		const char *label, *option;
	} cases[] = {
		{ABILITY_KERNEL_WAIT_STACKS, LABEL_SHORT_WAITS, "lower --wait-threshold"},
		{ABILITY_RUNNING_STACKS, LABEL_SHORT_WAITS, "--backend bpf"},
		{0, LABEL_SHORT_WAITS, "--backend bpf"},
		{ABILITY_RUNNING_STACKS, LABEL_RUNNING, "with a higher -F"},
		{0, LABEL_RUNNING, "--allow-stops"},
	};
	const struct query query = {0};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO(profile) struct profile *profile = sketch("1 thread a\n 1 run 0 1 f");
		struct catalog *catalog = profile->catalog;

		profile->info.abilities = cases[i].abilities;
		profile->intervals.items[0].stack =
			catalog_stack(catalog, 0, catalog_label(catalog, cases[i].label));
		AUTO(selection) struct selection *selection = selection_new(profile, &query, NULL);
		AUTO(incomplete_stacks) struct incomplete_stacks incomplete =
			incomplete_stacks_find(selection);
		assert_non_null(strstr(incomplete.all.items[0].fix, cases[i].option));
	}
}

static void pieces_of_a_run_join_up_in_any_order(void **state)
{
	AUTO(profile)
	struct profile *first = sketch("1 thread a\n 1 run 0 5 work\n 1 wait 5 10 read unfinished");
	AUTO(profile)
	struct profile *second =
		sketch("2 thread b\n 1 thread a\n 2 run 10 30 write\n 1 wait 10 30 read earlier by=2");
	AUTO(profile) struct profile *merged = merge_profiles((struct profile *[]){second, first}, 2);
	const struct interval *wait = &merged->intervals.items[1];

	(void)state;
	assert_int_equal(merged->threads.count, 2);
	assert_int_equal(merged->info.end_ns - merged->info.start_ns, 30 * MS);
	assert_int_equal(wait->weight, 25 * MS);
	assert_int_equal(merged->threads.items[wait->waker_thread].tid, 2);
	assert_string_equal(
		catalog_function(merged->catalog, merged->catalog->stacks.items[wait->stack].frame), "read");
}

static void a_gap_between_pieces_is_lost_time(void **state)
{
	AUTO(profile) struct profile *first = sketch("1 thread a\n 1 run 0 5 work");
	AUTO(profile) struct profile *second = sketch("1 thread a\n 1 run 7 9 work");
	AUTO(profile) struct profile *merged = merge_profiles((struct profile *[]){first, second}, 2);

	(void)state;
	assert_int_equal(merged->threads.items[0].state_ns[STATE_RUNNING], 7 * MS);
	assert_int_equal(merged->threads.items[0].state_ns[STATE_LOST], 2 * MS);
}

static void an_id_that_comes_again_in_a_later_piece_is_another_thread(void **state)
{
	AUTO(profile) struct profile *first =
		sketch("1 thread make\n 2 thread cc\n 1 run 0 10 a\n 2 run 0 3 b");
	AUTO(profile) struct profile *second =
		sketch("1 thread make\n 2 thread ld\n 1 run 10 20 a\n 2 run 16 18 c");
	AUTO(profile) struct profile *merged = merge_profiles((struct profile *[]){first, second}, 2);

	(void)state;
	assert_int_equal(merged->threads.count, 3);
	vector_for_each (thread, &merged->threads)
		assert_int_equal(thread->state_ns[STATE_RUNNING], thread->end_ns - thread->start_ns);
}

static void other_machines_lie_side_by_side(void **state)
{
	AUTO(profile) struct profile *first = sketch("1 thread a\n 1 run 0 5 k:alpha");
	AUTO(profile) struct profile *second = sketch("1 thread a\n 1 run 5 13 k:omega");

	(void)state;
	second->info.host = catalog_string(second->catalog, "elsewhere");
	AUTO(profile) struct profile *merged = merge_profiles((struct profile *[]){first, second}, 2);
	AUTO(selection) struct selection *selection = selection_new(merged, &(struct query){0}, NULL);
	assert_int_equal(merged->threads.count, 2);
	assert_int_equal(merged->info.end_ns - merged->info.start_ns, 8 * MS);
	assert_int_equal(selected_in(selection, "alpha"), 5 * MS);
	assert_int_equal(selected_in(selection, "omega"), 8 * MS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_range_takes_samples_only_from_outside_exact_waits),
		cmocka_unit_test(blame_passes_over_those_who_only_handed_the_lock_on),
		cmocka_unit_test(waits_for_timers_and_disks_stay_with_the_waiter),
		cmocka_unit_test(running_time_before_a_wait_goes_to_the_sample_that_carries_it),
		cmocka_unit_test(short_waits_go_to_the_stack_that_woke_them),
		cmocka_unit_test(the_critical_path_skips_a_job_that_ended_early),
		cmocka_unit_test(the_critical_path_starts_from_a_thread_that_matches_within_the_range),
		cmocka_unit_test(the_critical_path_finds_a_thread_by_an_earlier_name),
		cmocka_unit_test(time_before_a_fork_continues_in_the_parent),
		cmocka_unit_test(joining_an_idle_worker_leads_back_to_the_joiner),
		cmocka_unit_test(a_cycle_of_wakers_ends_and_adds_up),
		cmocka_unit_test(every_view_adds_up_on_random_profiles),
		cmocka_unit_test(interleaved_intervals_come_out_by_thread_and_time),
		cmocka_unit_test(sampled_blame_keeps_the_total_and_nearly_the_shares),
		cmocka_unit_test(kinds_come_from_whatever_the_back_end_gave),
		cmocka_unit_test(a_stop_overrules_the_kind_of_the_call_that_it_interrupted),
		cmocka_unit_test(an_exit_is_taken_for_the_waker_that_perf_missed),
		cmocka_unit_test(advice_suits_the_back_end),
		cmocka_unit_test(pieces_of_a_run_join_up_in_any_order),
		cmocka_unit_test(a_gap_between_pieces_is_lost_time),
		cmocka_unit_test(an_id_that_comes_again_in_a_later_piece_is_another_thread),
		cmocka_unit_test(other_machines_lie_side_by_side),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
