// Finds slow system calls: by pairing tracepoints, or without those from the waits that were read.
#include "sources/perf/syscall_tracker.h"

#include "base/number.h"

struct syscall_state {
	bool open, began_earlier;
	uint64_t start_ns;
	uint64_t read_ns;               // Not 0: it is known only from a procfs sample at that time.
	uint64_t state_ns[STATE_COUNT]; // The thread's totals at the start.
	struct syscall_invocation call;

	// Paths and descriptors can be read only while the call lasts. Whether it still did is known once
	// its exit has come.
	uint64_t described_ns;
	char text[SYSCALL_TEXT_BYTES];
};

static bool is_open(const struct tracked_thread *thread)
{
	return thread->call && thread->call->open;
}

static void open_syscall(struct tracked_thread *thread, uint64_t time_ns,
			 const struct syscall_invocation *call, bool began_earlier)
{
	if (!thread->call)
		thread->call = NEW(struct syscall_state);

	struct syscall_state *state = thread->call;

	state->open = true;
	state->began_earlier = began_earlier;
	state->start_ns = time_ns;
	state->read_ns = 0;
	// Records lag, so an earlier call may have been described at a time that lies within this one.
	state->described_ns = 0;
	state->call = *call;
	for (enum thread_state each = 0; each < STATE_COUNT; each++)
		state->state_ns[each] = tracked_thread_state_ns(thread, each, time_ns);
}

static void describe(struct syscall_state *state, const struct syscall_invocation *call)
{
	syscall_describe(call, state->text);
	state->described_ns = monotonic_ns();
}

static bool within(uint64_t time_ns, uint64_t start_ns, uint64_t end_ns)
{
	return start_ns <= time_ns && time_ns <= end_ns;
}

static void report(const struct syscall_tracker *syscalls, struct tracked_thread *thread, uint64_t time_ns,
		   int64_t result, bool unfinished)
{
	struct syscall_state *state = thread->call;
	struct raw_stack stack = thread->saved.raw;
	bool has_stack = within(thread->saved.time_ns, state->start_ns, time_ns);
	char text[SYSCALL_TEXT_BYTES];

	stack.kernel_count = 0;

	struct event event = {
		.type = EVENT_SYSCALL,
		.pid = thread->pid,
		.tid = thread->tid,
		.cpu = -1,
		.time_ns = time_ns,
		.text = state->text,
		.stack = has_stack ? &stack : NULL,
		.syscall = {.name = syscall_name(state->call.number, state->call.architecture),
			    .result = result,
			    .duration_ns = saturating_sub(time_ns, state->start_ns),
			    .began_earlier = state->began_earlier,
			    .unfinished = unfinished},
	};

	if (!syscall_is_wanted(syscalls->options, event.syscall.name))
		return;
	if (!within(state->described_ns, state->start_ns, time_ns)) {
		state->call.in_progress = false;
		syscall_describe(&state->call, text);
		event.text = text;
	}
	for (enum thread_state each = 0; each < STATE_COUNT; each++)
		event.syscall.state_ns[each] =
			tracked_thread_state_ns(thread, each, time_ns) - state->state_ns[each];
	event_emit(syscalls->sink, &event);
}

// Whether the open call's entry is surely the last that the thread made.
static bool is_sure(const struct syscall_tracker *syscalls, const struct tracked_thread *thread)
{
	return thread->call->start_ns >= syscalls->blind_until_ns;
}

static void close_syscall(const struct syscall_tracker *syscalls, struct tracked_thread *thread,
			  uint64_t time_ns, int64_t result, bool unfinished)
{
	if (!is_open(thread))
		return;
	thread->call->open = false;
	// A procfs sample that came after the end was of a later call.
	if (is_sure(syscalls, thread) && thread->call->read_ns <= time_ns &&
	    saturating_sub(time_ns, thread->call->start_ns) >= syscalls->options->syscall_threshold_ns)
		report(syscalls, thread, time_ns, result, unfinished);
}

void syscall_tracker_enter(struct tracked_thread *thread, uint64_t time_ns,
			   const struct syscall_invocation *call)
{
	open_syscall(thread, time_ns, call, false);
}

void syscall_tracker_exit(const struct syscall_tracker *syscalls, struct tracked_thread *thread,
			  uint64_t time_ns, int64_t result)
{
	close_syscall(syscalls, thread, time_ns, result, false);
}

void syscall_tracker_seen_blocked(const struct syscall_tracker *syscalls, struct tracked_thread *thread,
				  const struct syscall_invocation *call)
{
	bool since_start = thread->since_ns <= syscalls->start_ns;

	if (call->number < 0)
		return;
	// Where its entry was not seen, the call has lasted at least as long as the wait.
	if (!is_open(thread) || !is_sure(syscalls, thread)) {
		open_syscall(thread, MAX(thread->since_ns, syscalls->blind_until_ns), call,
			     since_start || syscalls->traced);
		thread->call->read_ns = monotonic_ns();
	}
	describe(thread->call, call);
}

void syscall_tracker_seen_running(const struct syscall_tracker *syscalls, struct tracked_thread *thread)
{
	struct syscall_state *state = thread->call;

	if (!is_open(thread) || state->described_ns ||
	    monotonic_ns() - state->start_ns < syscalls->options->syscall_threshold_ns / 4)
		return;
	state->call.in_progress = true;
	describe(state, &state->call);
}

void syscall_tracker_resume(const struct syscall_tracker *syscalls, struct tracked_thread *thread,
			    uint64_t time_ns)
{
	if (!syscalls->traced)
		close_syscall(syscalls, thread, time_ns, RESULT_UNKNOWN, false);
}

void syscall_tracker_lose_switches(const struct syscall_tracker *syscalls, struct tracked_thread *thread)
{
	if (!syscalls->traced && thread->call)
		thread->call->open = false;
}

void syscall_tracker_abandon(const struct syscall_tracker *syscalls, struct tracked_thread *thread,
			     uint64_t time_ns)
{
	close_syscall(syscalls, thread, time_ns, RESULT_UNKNOWN, true);
}
