// Reads the stacks of waits from outside while they last: the longest first, within a budget of time.
#include "sources/perf/wait_poller.h"

#include "base/number.h"

#define TURN_NS (2 * NS_PER_MS) // The rings are drained between turns, and last 20 ms at the least.
// A wait is read once it has lasted about as long as reading it takes. One that the kernel has sampled gains
// only its call and a deeper copy, so it must last a usual sampling period.
#define YOUNGEST_NS (50 * NS_PER_US)
#define YOUNGEST_SAMPLED_NS NS_PER_MS
#define LAST_TURN_NS (2 * NS_PER_S) // At the end: enough for tens of thousands of threads.
// Procfs samples may take a quarter of a CPU. Up to 4 s of that can be saved up, which covers a large attach.
#define BUDGET_SHARE 4
#define BURST_NS (4 * NS_PER_S)

enum { ATTEMPTS_MAX = 3 }; // Rounds. By then the record of a wake-up or an exit has surely been drained.

// A sample on the way into the same wait has all the registers, and kernel frames even for an ordinary user.
static bool enrich(struct raw_stack *stack, const struct tracked_thread *thread)
{
	const struct raw_stack *sampled = &thread->saved.raw;
	const uint64_t *ours = stack->registers.value, *theirs = sampled->registers.value;

	if (!thread->wait_is_sampled || ours[REGISTER_SP] != theirs[REGISTER_SP] ||
	    ours[REGISTER_IP] != theirs[REGISTER_IP])
		return false;
	stack->registers = sampled->registers;
	stack->user = sampled->user;
	stack->user_count = sampled->user_count;
	if (sampled->kernel_count) {
		stack->kernel = sampled->kernel;
		stack->kernel_count = sampled->kernel_count;
		stack->kernel_names = NULL;
	}
	return true;
}

static void use_procfs_sample(struct thread_tracker *tracker, struct tracked_thread *thread,
			      const struct procfs_sample *procfs_sample)
{
	const struct record_options *options = tracker->syscalls->options;
	struct event event = procfs_sample->event;
	struct raw_stack stack = *event.stack;
	bool is_sampled_wait = enrich(&stack, thread);

	event.stack = &stack;
	thread->read_ns = event.time_ns;
	if (thread->state == STATE_LOST) {
		thread_table_set_state(&tracker->threads, thread, event.wait_stack.began_ns, STATE_BLOCKED);
		thread_table_set_unread(&tracker->threads, thread, false);
	}
	if (options->syscalls_only) {
		event.type = EVENT_TARGET;
		event.time_ns = event.wait_stack.began_ns;
		event.stack = NULL;
	}
	event_emit(tracker->sink, &event);
	if (!options->syscalls)
		return;
	syscall_tracker_seen_blocked(tracker->syscalls, thread, &procfs_sample->call);
	if (is_sampled_wait)
		return;
	saved_stack_set(&thread->saved, thread->read_ns, &stack);
	thread->wait_is_sampled = false;
}

static void read_wait(struct thread_tracker *tracker, struct tracked_thread *thread)
{
	struct procfs_sample procfs_sample;

	thread_table_set_unread(&tracker->threads, thread, false);
	switch (procfs_sampler_read(tracker->sampler, thread->pid, thread->tid, &procfs_sample)) {
	case PROCFS_SAMPLE_TAKEN:
		use_procfs_sample(tracker, thread, &procfs_sample);
		break;
	case PROCFS_SAMPLE_AWAKE:
		// Most likely it has woken, but it may not quite have left its CPU. And one that was exiting
		// at attach writes no records, so only a procfs sample will tell that it is gone.
		if ((thread->is_unheard && thread->state == STATE_RUNNING) ||
		    ++thread->failed_procfs_samples < ATTEMPTS_MAX)
			thread_table_set_unread(&tracker->threads, thread, true);
		break;
	case PROCFS_SAMPLE_GONE:
		// Its exit should be in a ring. If that has not come by the next round, it was lost.
		if (++thread->failed_procfs_samples < ATTEMPTS_MAX)
			thread_table_set_unread(&tracker->threads, thread, true);
		else
			thread_tracker_exit(tracker, thread, monotonic_ns());
		break;
	case PROCFS_SAMPLE_REFUSED:
		procfs_sampler_note_refusal(tracker->sampler, thread->pid, tracker->sink, monotonic_ns());
		break;
	}
}

// Tries each wait that is due at `now_ns` once. Returns false if time ran out.
static bool read_waits(struct wait_poller *wait_poller, uint64_t now_ns, uint64_t deadline_ns)
{
	struct tracked_thread_list *unread = &wait_poller->tracker->threads.unread;
	const struct tracked_thread *last = TAILQ_LAST(unread, tracked_thread_list);

	for (struct tracked_thread *thread = TAILQ_FIRST(unread), *next; thread; thread = next) {
		next = thread == last ? NULL : TAILQ_NEXT(thread, link);
		if (saturating_sub(now_ns, thread->since_ns) <
		    (thread->wait_is_sampled ? YOUNGEST_SAMPLED_NS : YOUNGEST_NS))
			continue;
		if (monotonic_ns() > deadline_ns)
			return false;
		read_wait(wait_poller->tracker, thread);
	}
	return true;
}

bool wait_poller_read(struct wait_poller *wait_poller)
{
	uint64_t now_ns = monotonic_ns();

	if (TAILQ_EMPTY(&wait_poller->tracker->threads.unread))
		return false;
	if (now_ns < wait_poller->paused_until_ns) {
		event_emit_passing_note(
			wait_poller->tracker->sink, monotonic_ns(),
			"too many threads wait at once for all to be read, so more of the shorter waits "
			"have no stack; --backend bpf has no such limit");
		return false;
	}

	uint64_t began_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	bool finished = read_waits(wait_poller, now_ns, now_ns + TURN_NS);

	wait_poller->paused_until_ns = MAX(wait_poller->paused_until_ns, saturating_sub(now_ns, BURST_NS)) +
				       (clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_cpu_ns) * BUDGET_SHARE;
	return !finished;
}

void wait_poller_read_rest(struct wait_poller *wait_poller)
{
	read_waits(wait_poller, UINT64_MAX, monotonic_ns() + LAST_TURN_NS);
}
