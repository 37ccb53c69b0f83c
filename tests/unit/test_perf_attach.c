// The perf back end's view of a thread that it has found in /proc, once that thread's records arrive.
#include <sys/wait.h>

#include "os/procfs.h"
#include "sources/perf/intake.h"
#include "support/unit.h"
#include "timeline/switches.h"

enum { START_NS = 100 };

struct scene {
	int32_t pid;
	struct record_options options;
	struct plan plan;
	struct calls calls;
	struct census census;
	struct gears gears;
	struct intake intake;

	struct switches measured;
	unsigned births;
};

static void ignore_wait(void *context, uint64_t time_ns, const struct wait_event *wait, stack_id stack)
{
	(void)context, (void)time_ns, (void)wait, (void)stack;
}

static void measure(void *context, const struct event *event)
{
	struct scene *scene = context;

	scene->births += event->type == EVENT_THREAD;
	if (event->type == EVENT_THREAD)
		switches_start(&scene->measured, event->time_ns, event->thread.state, 1);
	if (event->type == EVENT_SWITCH)
		switches_switch(&scene->measured, event->time_ns, event->to.state,
				(struct switch_output){.wait = ignore_wait});
}

static void no_records(void *context)
{
	(void)context;
}

static int32_t start_stopped_child(void)
{
	pid_t pid = fork();

	if (!pid)
		_exit(raise(SIGSTOP));
	waitpid(pid, NULL, WUNTRACED);
	return pid;
}

static int attach_to_sleeper(void **state)
{
	struct scene *scene = *state = NEW(struct scene);

	scene->pid = start_stopped_child();
	scene->options.target =
		(struct target){.kind = TARGET_PROCESSES, .pids = &scene->pid, .pid_count = 1};
	scene->plan.options = &scene->options;
	vector_push(&scene->plan.streams, (struct stream){.kind = STREAM_TASKS});
	vector_push(&scene->plan.streams, (struct stream){.kind = STREAM_COUNTER, .lane = LANE_COUNTERS});
	scene->census = (struct census){
		.target = &scene->options.target, .sink = {measure, scene}, .calls = &scene->calls};
	roster_init(&scene->census.roster);
	scene->intake = (struct intake){
		.plan = &scene->plan, .census = &scene->census, .gears = &scene->gears, .thinning = 1};
	return !census_attach(&scene->census, START_NS, no_records, NULL, NULL);
}

static int tear_down(void **state)
{
	struct scene *scene = *state;

	kill(scene->pid, SIGKILL);
	waitpid(scene->pid, NULL, 0);
	roster_free(&scene->census.roster);
	plan_free(&scene->plan);
	free(scene);
	return 0;
}

static void take_switch(struct scene *scene, uint64_t time_ns, uint16_t misc)
{
	intake_record(&scene->intake, scene->plan.streams.items,
		      &(struct perf_record){.type = PERF_RECORD_SWITCH,
					    .misc = misc,
					    .pid = scene->pid,
					    .tid = scene->pid,
					    .time_ns = time_ns});
}

static void take_counter_sample(struct scene *scene, uint64_t time_ns)
{
	const struct stream *counter = &scene->plan.streams.items[1];

	intake_record(&scene->intake, counter,
		      &(struct perf_record){.type = PERF_RECORD_SAMPLE,
					    .attr = &counter->attr,
					    .pid = scene->pid,
					    .tid = scene->pid,
					    .time_ns = time_ns});
}

static void a_sleeper_that_resumes_was_blocked(void **state)
{
	struct scene *scene = *state;

	take_switch(scene, START_NS + 7, 0);
	assert_int_equal(scene->measured.totals.state_ns[STATE_BLOCKED], 7);
}

static void a_sleeper_that_leaves_its_cpu_was_still_running(void **state)
{
	struct scene *scene = *state;

	take_switch(scene, START_NS + 7, PERF_RECORD_MISC_SWITCH_OUT | PERF_RECORD_MISC_SWITCH_OUT_PREEMPT);
	assert_int_equal(scene->measured.totals.state_ns[STATE_RUNNING], 7);
	assert_int_equal(scene->measured.totals.state_ns[STATE_LOST], 0);
	assert_int_equal(scene->measured.totals.state, STATE_RUNNABLE);
}

static void a_late_record_of_its_fork_makes_no_second_thread(void **state)
{
	struct scene *scene = *state;

	census_fork(&scene->census, &(struct event){.type = EVENT_THREAD,
						    .pid = scene->pid,
						    .tid = scene->pid,
						    .time_ns = START_NS + 7,
						    .thread.forked = true});
	assert_int_equal(scene->births, 1);
}

static void samples_inside_switches_leave_the_wait_between_them_whole(void **state)
{
	struct scene *scene = *state;

	take_switch(scene, START_NS, 0);
	take_switch(scene, 200, PERF_RECORD_MISC_SWITCH_OUT);
	take_counter_sample(scene, 300);
	take_counter_sample(scene, 900200);
	take_switch(scene, 900300, 0);
	take_switch(scene, 900400, PERF_RECORD_MISC_SWITCH_OUT);
	assert_int_equal(scene->measured.totals.state_ns[STATE_BLOCKED], 900000);
	assert_int_equal(scene->measured.totals.state_ns[STATE_LOST], 0);
}

static void a_thread_that_seemed_to_run_but_never_did_was_runnable(void **state)
{
	struct scene *scene = *state;
	struct member *member = roster_find(&scene->census.roster, scene->pid);
	struct procfs_schedstat counters;
	struct procfs_syscall place;

	// This read waits until it has left its CPU.
	assert_true(procfs_read_syscall(scene->pid, scene->pid, &place));
	assert_true(procfs_read_schedstat(scene->pid, scene->pid, &counters));
	member->state = scene->measured.totals.state = STATE_RUNNING;
	member->found_running_ns = counters.running_ns;
	intake_finish(&scene->intake, START_NS + 7);
	assert_int_equal(scene->measured.totals.state, STATE_RUNNABLE);
	assert_int_equal(scene->measured.totals.since_ns, START_NS);
}

#define IN_SCENE(test) cmocka_unit_test_setup_teardown(test, attach_to_sleeper, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_SCENE(a_sleeper_that_resumes_was_blocked),
		IN_SCENE(a_sleeper_that_leaves_its_cpu_was_still_running),
		IN_SCENE(a_late_record_of_its_fork_makes_no_second_thread),
		IN_SCENE(a_thread_that_seemed_to_run_but_never_did_was_runnable),
		IN_SCENE(samples_inside_switches_leave_the_wait_between_them_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
