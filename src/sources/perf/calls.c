// Finds slow system calls: by pairing tracepoints, or without those from the waits that were read.
#include "sources/perf/calls.h"

#include "base/number.h"

struct call_state {
	bool open, began_earlier;
	uint64_t start_ns;
	uint64_t read_ns;               // Not 0: it is known only from a reading at that time.
	uint64_t state_ns[STATE_COUNT]; // The thread's totals at the start.
	struct syscall_call call;

	// Paths and descriptors can be read only while the call lasts. Whether it still did is known once
	// its exit has come.
	uint64_t described_ns;
	char text[SYSCALL_TEXT_BYTES];
};

static bool is_open(const struct member *member)
{
	return member->call && member->call->open;
}

static void open_call(struct member *member, uint64_t time_ns, const struct syscall_call *call,
		      bool began_earlier)
{
	if (!member->call)
		member->call = NEW(struct call_state);

	struct call_state *state = member->call;

	state->open = true;
	state->began_earlier = began_earlier;
	state->start_ns = time_ns;
	state->read_ns = 0;
	// Records lag, so an earlier call may have been described at a time that lies within this one.
	state->described_ns = 0;
	state->call = *call;
	for (enum thread_state each = 0; each < STATE_COUNT; each++)
		state->state_ns[each] = member_state_ns(member, each, time_ns);
}

static void describe(struct call_state *state, const struct syscall_call *call)
{
	syscall_describe(call, state->text);
	state->described_ns = monotonic_ns();
}

static bool within(uint64_t time_ns, uint64_t start_ns, uint64_t end_ns)
{
	return start_ns <= time_ns && time_ns <= end_ns;
}

static void report(const struct calls *calls, struct member *member, uint64_t time_ns, int64_t result,
		   bool unfinished)
{
	struct call_state *state = member->call;
	struct raw_stack stack = member->kept.raw;
	bool has_stack = within(member->kept.time_ns, state->start_ns, time_ns);
	char text[SYSCALL_TEXT_BYTES];

	stack.kernel_count = 0;

	struct event event = {
		.type = EVENT_SYSCALL,
		.pid = member->pid,
		.tid = member->tid,
		.cpu = -1,
		.time_ns = time_ns,
		.text = state->text,
		.stack = has_stack ? &stack : NULL,
		.syscall = {.name = syscall_name(state->call.number, state->call.is_32_bit),
			    .result = result,
			    .duration_ns = excess(time_ns, state->start_ns),
			    .began_earlier = state->began_earlier,
			    .unfinished = unfinished},
	};

	if (!syscall_is_wanted(calls->options, event.syscall.name))
		return;
	if (!within(state->described_ns, state->start_ns, time_ns)) {
		state->call.in_progress = false;
		syscall_describe(&state->call, text);
		event.text = text;
	}
	for (enum thread_state each = 0; each < STATE_COUNT; each++)
		event.syscall.state_ns[each] = member_state_ns(member, each, time_ns) - state->state_ns[each];
	event_emit(calls->sink, &event);
}

// Whether the open call's entry is surely the last that the thread made.
static bool is_sure(const struct calls *calls, const struct member *member)
{
	return member->call->start_ns >= calls->blind_until_ns;
}

static void close_call(const struct calls *calls, struct member *member, uint64_t time_ns, int64_t result,
		       bool unfinished)
{
	if (!is_open(member))
		return;
	member->call->open = false;
	// A reading that came after the end was of a later call.
	if (is_sure(calls, member) && member->call->read_ns <= time_ns &&
	    excess(time_ns, member->call->start_ns) >= calls->options->syscall_threshold_ns)
		report(calls, member, time_ns, result, unfinished);
}

void calls_enter(struct member *member, uint64_t time_ns, const struct syscall_call *call)
{
	open_call(member, time_ns, call, false);
}

void calls_exit(const struct calls *calls, struct member *member, uint64_t time_ns, int64_t result)
{
	close_call(calls, member, time_ns, result, false);
}

void calls_seen_blocked(const struct calls *calls, struct member *member, const struct syscall_call *call)
{
	bool since_start = member->since_ns <= calls->start_ns;

	if (call->number < 0)
		return;
	// Where its entry was not seen, the call has lasted at least as long as the wait.
	if (!is_open(member) || !is_sure(calls, member)) {
		open_call(member, MAX(member->since_ns, calls->blind_until_ns), call,
			  since_start || calls->traced);
		member->call->read_ns = monotonic_ns();
	}
	describe(member->call, call);
}

void calls_seen_running(const struct calls *calls, struct member *member)
{
	struct call_state *state = member->call;

	if (!is_open(member) || state->described_ns ||
	    monotonic_ns() - state->start_ns < calls->options->syscall_threshold_ns / 4)
		return;
	state->call.in_progress = true;
	describe(state, &state->call);
}

void calls_resume(const struct calls *calls, struct member *member, uint64_t time_ns)
{
	if (!calls->traced)
		close_call(calls, member, time_ns, RESULT_UNKNOWN, false);
}

void calls_lose_switches(const struct calls *calls, struct member *member)
{
	if (!calls->traced && member->call)
		member->call->open = false;
}

void calls_abandon(const struct calls *calls, struct member *member, uint64_t time_ns)
{
	close_call(calls, member, time_ns, RESULT_UNKNOWN, true);
}
