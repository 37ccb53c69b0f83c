// The perf back end's pairing of system calls, and its batches of events.
#include <fcntl.h>

#include "base/number.h"
#include "sources/perf/batch_queue.h"
#include "sources/perf/syscall_tracker.h"
#include "support/unit.h"

static const struct record_options options = {.syscalls = true, .syscall_threshold_ns = 100};

struct scene {
	struct thread_table threads;
	struct tracked_thread *thread;
	struct syscall_tracker syscalls;
	VECTOR(struct event) events;        // Their pointers only say whether there was something.
	char arguments[SYSCALL_TEXT_BYTES]; // Of the last call.
};

static void keep(void *context, const struct event *event)
{
	struct scene *scene = context;

	vector_push(&scene->events, *event);
	if (event->type == EVENT_SYSCALL)
		snprintf(scene->arguments, sizeof(scene->arguments), "%s", event->text);
}

static int set_up(void **state)
{
	struct scene *scene = *state = NEW(struct scene);

	thread_table_init(&scene->threads);
	scene->thread = thread_table_add(&scene->threads, INT32_MAX, INT32_MAX, 1, STATE_RUNNING);
	scene->syscalls = (struct syscall_tracker){
		.options = &options, .sink = {keep, scene}, .traced = true, .start_ns = 1};
	return 0;
}

static int tear_down(void **state)
{
	struct scene *scene = *state;

	thread_table_free(&scene->threads);
	vector_free(&scene->events);
	free(scene);
	return 0;
}

static void enter(struct scene *scene, uint64_t time_ns, const char *name)
{
	syscall_tracker_enter(
		scene->thread, time_ns,
		&(struct syscall_invocation){.architecture = ARCHITECTURE_NATIVE,
					     .number = syscall_number(name, ARCHITECTURE_NATIVE)});
}

static void only_a_slow_call_is_reported_with_its_states(void **state)
{
	struct scene *scene = *state;

	enter(scene, 10, "getppid");
	syscall_tracker_exit(&scene->syscalls, scene->thread, 109, 1);
	enter(scene, 200, "sched_yield");
	thread_table_set_state(&scene->threads, scene->thread, 210, STATE_BLOCKED);
	saved_stack_set(&scene->thread->saved, 210, &(struct raw_stack){0});
	thread_table_set_state(&scene->threads, scene->thread, 400, STATE_RUNNING);
	syscall_tracker_exit(&scene->syscalls, scene->thread, 405, -4);

	assert_int_equal(scene->events.count, 1);
	const struct syscall_event *call = &scene->events.items[0].syscall;
	assert_string_equal(call->name, "sched_yield");
	assert_int_equal(call->result, -4);
	assert_int_equal(call->duration_ns, 205);
	assert_int_equal(call->state_ns[STATE_RUNNING], 15);
	assert_int_equal(call->state_ns[STATE_BLOCKED], 190);
	assert_non_null(scene->events.items[0].stack);
}

static void a_stack_from_outside_the_call_is_not_borrowed(void **state)
{
	struct scene *scene = *state;

	saved_stack_set(&scene->thread->saved, 5, &(struct raw_stack){0});
	enter(scene, 10, "sched_yield");
	syscall_tracker_exit(&scene->syscalls, scene->thread, 500, 0);
	assert_int_equal(scene->events.count, 1);
	assert_null(scene->events.items[0].stack);
}

static void nothing_is_paired_across_a_loss(void **state)
{
	struct scene *scene = *state;

	enter(scene, 10, "getppid");
	scene->syscalls.blind_until_ns = 1000;
	syscall_tracker_exit(&scene->syscalls, scene->thread, 500, 1);
	enter(scene, 600, "getppid");
	syscall_tracker_exit(&scene->syscalls, scene->thread, 1100, 1);
	syscall_tracker_exit(&scene->syscalls, scene->thread, 1300, 1);
	assert_int_equal(scene->events.count, 0);

	enter(scene, 1400, "getppid");
	syscall_tracker_abandon(&scene->syscalls, scene->thread, 1600);
	assert_int_equal(scene->events.count, 1);
	assert_true(scene->events.items[0].syscall.unfinished);
}

static void a_reading_of_a_later_wait_makes_no_call(void **state)
{
	struct scene *scene = *state;

	scene->syscalls.traced = false;
	thread_table_set_state(&scene->threads, scene->thread, 10, STATE_BLOCKED);
	syscall_tracker_seen_blocked(
		&scene->syscalls, scene->thread,
		&(struct syscall_invocation){.architecture = ARCHITECTURE_NATIVE,
					     .number = syscall_number("pause", ARCHITECTURE_NATIVE)});
	syscall_tracker_resume(&scene->syscalls, scene->thread,
			       500); // Long before the procfs sample, which was taken just now.
	assert_int_equal(scene->events.count, 0);
}

// The thread is this one, so that its descriptors and memory can be read.
static struct syscall_invocation own_unlinkat(int fd, const char *path)
{
	return (struct syscall_invocation){.pid = getpid(),
					   .tid = getpid(),
					   .architecture = ARCHITECTURE_NATIVE,
					   .number = syscall_number("unlinkat", ARCHITECTURE_NATIVE),
					   .arguments = {fd, (uintptr_t)path},
					   .in_progress = true};
}

static void a_call_does_not_take_the_description_of_the_one_before(void **state)
{
	struct scene *scene = *state;
	struct syscall_invocation first = own_unlinkat(AT_FDCWD, "first");

	syscall_tracker_enter(scene->thread, 10, &first);
	syscall_tracker_seen_running(&scene->syscalls,
				     scene->thread); // Just now, and so during the second call.
	syscall_tracker_exit(&scene->syscalls, scene->thread, 500, 0);
	syscall_tracker_enter(
		scene->thread, 600,
		&(struct syscall_invocation){.architecture = ARCHITECTURE_NATIVE,
					     .number = syscall_number("close", ARCHITECTURE_NATIVE),
					     .arguments = {77}});
	syscall_tracker_exit(&scene->syscalls, scene->thread, monotonic_ns(), 0);
	assert_int_equal(scene->events.count, 2);
	assert_string_equal(scene->arguments, "77");
}

static void paths_are_shown_only_if_they_were_read_before_the_call_ended(void **state)
{
	struct scene *scene = *state;
	AUTO_CLOSE int fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	struct syscall_invocation call = own_unlinkat(fd, "name");

	for (int blocks = 0; blocks < 2; blocks++) {
		for (int in_time = 0; in_time < 2; in_time++) {
			syscall_tracker_enter(scene->thread, 10, &call);
			if (blocks)
				syscall_tracker_seen_blocked(&scene->syscalls, scene->thread, &call);
			else
				syscall_tracker_seen_running(&scene->syscalls, scene->thread);
			syscall_tracker_exit(&scene->syscalls, scene->thread, in_time ? monotonic_ns() : 500,
					     0);
			assert_int_equal(strstr(scene->arguments, "</dev/null>") != NULL, in_time);
			assert_int_equal(strstr(scene->arguments, "\"name\"") != NULL, in_time);
		}
	}
	assert_int_equal(scene->events.count, 4);
}

static void a_batch_comes_in_time_order_and_stops_at_its_horizon(void **state)
{
	static const struct event events[] = {
		{.type = EVENT_SWITCH, .time_ns = 20}, {.type = EVENT_WAIT_STACK, .time_ns = 60},
		{.type = EVENT_SAMPLE, .time_ns = 30}, {.type = EVENT_SWITCH, .time_ns = 40},
		{.type = EVENT_LOSS, .time_ns = 20},   {.type = EVENT_THREAD, .time_ns = 45},
		{.type = EVENT_SWITCH, .time_ns = 45}, {.type = EVENT_SWITCH, .time_ns = 10},
	};
	static const enum event_type expected[] = {EVENT_SWITCH, EVENT_SWITCH,    EVENT_LOSS,
						   EVENT_SAMPLE, EVENT_SWITCH,    EVENT_THREAD,
						   EVENT_SWITCH, EVENT_WAIT_STACK};
	struct scene *scene = *state;
	struct batch_queue *batches = batch_queue_new(NULL);
	bool is_last;

	batch_queue_advance(batches, 50);
	for (size_t i = 0; i < COUNT_OF(events); i++)
		event_emit(batch_queue_sink(batches), &events[i]);
	assert_non_null(batch_queue_publish(batches, false));
	batch_queue_advance(batches, 70);
	assert_null(batch_queue_publish(batches, true));
	assert_int_equal(batch_queue_deliver(batches, scene->syscalls.sink, &is_last), 50);
	assert_int_equal(scene->events.count, 7);
	assert_non_null(batch_queue_publish(batches, true));
	assert_int_equal(batch_queue_deliver(batches, scene->syscalls.sink, &is_last), 70);
	assert_true(is_last);
	assert_int_equal(scene->events.count, COUNT_OF(expected));
	for (size_t i = 0; i < COUNT_OF(expected); i++)
		assert_int_equal(scene->events.items[i].type, expected[i]);
	batch_queue_free(batches);
}

#define IN_SCENE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_SCENE(only_a_slow_call_is_reported_with_its_states),
		IN_SCENE(a_stack_from_outside_the_call_is_not_borrowed),
		IN_SCENE(nothing_is_paired_across_a_loss),
		IN_SCENE(a_reading_of_a_later_wait_makes_no_call),
		IN_SCENE(a_call_does_not_take_the_description_of_the_one_before),
		IN_SCENE(paths_are_shown_only_if_they_were_read_before_the_call_ended),
		IN_SCENE(a_batch_comes_in_time_order_and_stops_at_its_horizon),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
