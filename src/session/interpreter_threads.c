// Learns of interpreters' threads from the stacks that pass by.
#include "session/interpreter_threads.h"

#include <xxhash.h>

#include "base/number.h"
#include "os/procfs.h"
#include "sources/interpreter_reader.h"

// A thread is named as it starts, and seldom again. So the pauses between looks at its name double.
#define FIRST_NAME_PAUSE_NS (10 * NS_PER_MS)
#define LONGEST_NAME_PAUSE_NS (4 * NS_PER_S)

struct interpreter_thread {
	uint64_t state_key;
	uint64_t name_hash, name_due_ns, name_pause_ns;
	int32_t holder;        // Of the lock, during the wait that the thread is in.
	uint64_t timed_out_ns; // When a timer last woke it.
};

void interpreter_threads_free(struct interpreter_threads *threads)
{
	id_map_for_each (entry, &threads->by_tid)
		free(entry->pointer);
	id_map_free(&threads->by_tid);
	id_map_free(&threads->tid_by_state);
}

static uint64_t state_key(int32_t pid, uint64_t thread_state)
{
	return XXH3_64bits_withSeed(&thread_state, sizeof(thread_state), (uint64_t)pid);
}

int32_t interpreter_threads_find(const struct interpreter_threads *threads, int32_t pid,
				 uint64_t thread_state)
{
	return (int32_t)id_map_get(&threads->tid_by_state, state_key(pid, thread_state));
}

static void forget_state(struct interpreter_threads *threads, int32_t tid,
			 const struct interpreter_thread *thread)
{
	if (id_map_get(&threads->tid_by_state, thread->state_key) == (uint32_t)tid)
		id_map_remove(&threads->tid_by_state, thread->state_key);
}

static struct interpreter_thread *know_thread(struct interpreter_threads *threads, const struct event *event)
{
	struct interpreter_thread *thread = id_map_find(&threads->by_tid, (uint32_t)event->tid);
	uint64_t key = state_key(event->pid, event->stack->interpreted->thread_state);

	if (!thread)
		id_map_put(&threads->by_tid, (uint32_t)event->tid, thread = NEW(struct interpreter_thread));
	if (thread->state_key != key)
		forget_state(threads, event->tid, thread);
	thread->state_key = key;
	id_map_set(&threads->tid_by_state, key, (uint32_t)event->tid);
	return thread;
}

bool interpreter_thread_name(struct loaded_interpreter loaded, const struct event *event,
			     char name[INTERPRETER_TEXT_BYTES])
{
	const struct interpreter_operations *operations = loaded.interpreter->operations;
	struct procfs_status status;
	int32_t tid = event->tid;

	// A main thread's name is its process's.
	return operations->read_thread_name && tid != event->pid &&
	       procfs_read_status(event->pid, tid, &status) &&
	       operations->read_thread_name(loaded.interpreter,
					    &(struct named_thread){event->stack->interpreted,
								   status.inner_tid, memory_of_thread(&tid)},
					    name);
}

static void follow_name(struct interpreter_thread *thread, struct loaded_interpreter loaded,
			const struct event *event, struct event_sink sink)
{
	char name[INTERPRETER_TEXT_BYTES];

	if (event->time_ns < thread->name_due_ns)
		return;
	thread->name_pause_ns =
		MIN(MAX(2 * thread->name_pause_ns, FIRST_NAME_PAUSE_NS), LONGEST_NAME_PAUSE_NS);
	thread->name_due_ns = event->time_ns + thread->name_pause_ns;
	if (!interpreter_thread_name(loaded, event, name))
		return;
	uint64_t hash = XXH3_64bits(name, strlen(name));

	if (TAKE_AS(thread->name_hash, hash) != hash)
		event_emit(sink, &(struct event){.type = EVENT_NAME,
						 .pid = event->pid,
						 .tid = event->tid,
						 .cpu = -1,
						 .time_ns = event->time_ns,
						 .text = name});
}

static void follow_life(struct interpreter_threads *threads, const struct event *event)
{
	struct interpreter_thread *thread = id_map_find(&threads->by_tid, (uint32_t)event->tid);

	if (thread && event->type == EVENT_NAME) {
		// The kernel has only the first 15 bytes of a name that the interpreter passes on.
		thread->name_hash = thread->name_due_ns = 0;
	} else if (thread) {
		forget_state(threads, event->tid, thread);
		id_map_remove(&threads->by_tid, (uint32_t)event->tid);
		free(thread);
	}
}

void interpreter_name_wait(struct loaded_interpreter loaded, const struct raw_stack *raw,
			   struct wait_cause *cause)
{
	const struct interpreter *interpreter = loaded.interpreter;
	const struct interpreted_stack *stack = raw ? raw->interpreted : NULL;

	// All the threads' own places to wait for the lock count as the one lock.
	if (stack && stack->lock_condition && cause->lock_address - stack->lock_condition < CONDITION_BYTES)
		cause->lock_address = loaded.bias + interpreter->lock.start;
	if (elf_range_holds(interpreter->lock, cause->lock_address - loaded.bias))
		cause->kind = WAIT_GIL;
	else if (stack && stack->count && cause->syscall && interpreter->operations->name_wait)
		cause->kind = interpreter->operations->name_wait(stack, cause->syscall) ?: cause->kind;
}

static bool marks_lock_wait(struct loaded_interpreter loaded, struct event *event)
{
	struct wait_cause *cause = event->type == EVENT_WAIT         ? &event->wait.cause
				   : event->type == EVENT_WAIT_STACK ? &event->wait_stack.cause
								     : NULL;

	if (cause)
		interpreter_name_wait(loaded, event->stack, cause);
	return cause && cause->kind == WAIT_GIL;
}

static struct event wake_by(int32_t holder, int32_t woken_tid, uint64_t time_ns)
{
	return (struct event){.type = EVENT_WAKE,
			      .tid = holder,
			      .cpu = -1,
			      .time_ns = time_ns,
			      .wake = {woken_tid, WAKER_THREAD}};
}

void interpreter_threads_take(struct interpreter_threads *threads, struct loaded_interpreter loaded,
			      struct event *event, struct event_sink sink)
{
	if (event->type == EVENT_NAME || event->type == EVENT_EXIT || event->type == EVENT_EXEC)
		follow_life(threads, event);
	if (!loaded.interpreter)
		return;
	const struct interpreted_stack *stack = event->stack ? event->stack->interpreted : NULL;
	bool waits_for_lock = marks_lock_wait(loaded, event);

	if (!stack || !stack->count)
		return;
	struct interpreter_thread *thread = know_thread(threads, event);
	int32_t holder =
		waits_for_lock ? interpreter_threads_find(threads, event->pid, stack->lock_holder) : 0;

	follow_name(thread, loaded, event, sink);
	if (!holder || holder == event->tid)
		return;
	// A stack from outside comes before the wake-up, and the thread's own after it.
	if (event->type == EVENT_WAIT_STACK) {
		thread->holder = holder;
	} else if (event->wait.blocked.weight_ns && event->wait.blocked.end_ns == thread->timed_out_ns) {
		struct event wake = wake_by(holder, event->tid, thread->timed_out_ns);

		event_emit(sink, &wake);
	}
}

bool interpreter_threads_take_wake(struct interpreter_threads *threads, struct event *event)
{
	struct interpreter_thread *thread = id_map_find(&threads->by_tid, (uint32_t)event->wake.woken_tid);
	int32_t holder = thread ? TAKE_AS(thread->holder, 0) : 0;

	if (!thread || event->wake.kind != WAKER_TIMER)
		return false;
	thread->timed_out_ns = event->time_ns;
	if (holder)
		*event = wake_by(holder, event->wake.woken_tid, event->time_ns);
	return holder;
}
