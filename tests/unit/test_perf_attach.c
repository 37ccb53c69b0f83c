// The perf back end's view of a thread that it has found in /proc, once that thread's records arrive.
#include <sys/wait.h>

#include "os/procfs.h"
#include "sources/perf/record_dispatch.h"
#include "sources/sideband.h"
#include "support/unit.h"
#include "timeline/context_switches.h"

enum { START_NS = 100 };

struct scene {
	int32_t pid;
	struct record_options options;
	struct plan plan;
	struct syscall_tracker syscalls;
	struct thread_tracker tracker;
	struct wait_rate_limit wait_rate_limit;
	struct record_dispatch dispatch;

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
	vector_push(&scene->plan.events, (struct planned_event){.kind = PLAN_TASKS});
	vector_push(&scene->plan.events,
		    (struct planned_event){.kind = PLAN_COUNTER, .ring_kind = RING_COUNTERS});
	scene->tracker = (struct thread_tracker){
		.target = &scene->options.target, .sink = {measure, scene}, .syscalls = &scene->syscalls};
	thread_table_init(&scene->tracker.threads);
	scene->dispatch = (struct record_dispatch){.plan = &scene->plan,
						   .tracker = &scene->tracker,
						   .wait_rate_limit = &scene->wait_rate_limit,
						   .thinning = 1};
	return !thread_tracker_attach(&scene->tracker, START_NS, no_records, NULL, NULL);
}

static int tear_down(void **state)
{
	struct scene *scene = *state;

	kill(scene->pid, SIGKILL);
	waitpid(scene->pid, NULL, 0);
	thread_table_free(&scene->tracker.threads);
	plan_free(&scene->plan);
	free(scene);
	return 0;
}

static void take_switch(struct scene *scene, uint64_t time_ns, uint16_t misc)
{
	record_dispatch_take(&scene->dispatch, scene->plan.events.items,
			     &(struct perf_record){.type = PERF_RECORD_SWITCH,
						   .misc = misc,
						   .pid = scene->pid,
						   .tid = scene->pid,
						   .time_ns = time_ns});
}

static void take_counter_sample(struct scene *scene, uint64_t time_ns)
{
	const struct planned_event *counter = &scene->plan.events.items[1];

	record_dispatch_take(&scene->dispatch, counter,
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

	thread_tracker_fork(&scene->tracker, &(struct event){.type = EVENT_THREAD,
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
	struct tracked_thread *thread = thread_table_find(&scene->tracker.threads, scene->pid);
	struct procfs_schedstat counters;
	struct procfs_syscall place;

	// This read waits until it has left its CPU.
	assert_true(procfs_read_syscall(scene->pid, scene->pid, &place));
	assert_true(procfs_read_schedstat(scene->pid, scene->pid, &counters));
	thread->state = scene->measured.totals.state = STATE_RUNNING;
	thread->found_running_ns = counters.running_ns;
	record_dispatch_finish(&scene->dispatch, START_NS + 7);
	assert_int_equal(scene->measured.totals.state, STATE_RUNNABLE);
	assert_int_equal(scene->measured.totals.since_ns, START_NS);
}

// The guests test the effect on other listeners, but the newest kernels no longer show it.
static void mapping_records_are_asked_for_without_build_ids(void **state)
{
	(void)state;
	assert_true(sideband_attr().mmap2);
	assert_false(sideband_attr().build_id);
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
		cmocka_unit_test(mapping_records_are_asked_for_without_build_ids),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
