// Measures one thread's time from its switches and wake-ups, and says what a source of sums would say.
#include "timeline/context_switches.h"

#include "base/number.h"

enum {
	// A sum that has grown to this many thresholds without meeting a stack is reported with none, so
	// that a later phase of the program cannot be charged with it.
	CARRY_LIMIT_THRESHOLDS = 64,
};

static bool is_waiting(const struct switches *thread)
{
	return thread->totals.state == STATE_BLOCKED || thread->totals.state == STATE_RUNNABLE;
}

static void enter_state(struct switches *thread, uint64_t time_ns, enum thread_state state)
{
	struct totals_event *totals = &thread->totals;

	totals->state_ns[totals->state] += saturating_sub(time_ns, totals->since_ns);
	totals->since_ns = MAX(time_ns, totals->since_ns);
	totals->state = state;
}

static void forget_stack(struct switches *thread)
{
	thread->stack = 0;
	thread->cause = (struct wait_cause){0};
}

// What to report for one part of a stay. A short one joins its class's sum, and with a stack carries it.
static struct wait_part weigh(const struct switches *thread, struct short_waits *classes, uint64_t start_ns,
			      uint64_t length_ns)
{
	struct wait_part part = {.start_ns = start_ns, .end_ns = start_ns + length_ns};

	if (!length_ns)
		return part;
	if (length_ns >= thread->threshold_ns) {
		part.weight_ns = length_ns;
		part.count = 1;
		part.exact = true;
		return part;
	}

	int halvings = __builtin_clzll(length_ns) - __builtin_clzll(thread->threshold_ns);
	struct short_waits *sum = &classes[MIN(halvings, SHORT_WAIT_CLASSES - 1)];

	sum->sum_ns += length_ns;
	sum->count++;
	if (thread->stack || sum->sum_ns / CARRY_LIMIT_THRESHOLDS >= thread->threshold_ns) {
		part.weight_ns = TAKE_AS(sum->sum_ns, 0);
		part.count = TAKE_AS(sum->count, 0);
	}
	return part;
}

// Reports the stay from where it was last reported up to `totals.since_ns`.
static void report_stay(struct switches *thread, struct switch_output output)
{
	uint64_t end_ns = thread->totals.since_ns, woken_ns = thread->left_cpu_ns + thread->blocked_ns;
	struct wait_event wait = {
		.blocked = weigh(thread, thread->short_blocked, thread->left_cpu_ns, thread->blocked_ns),
		.runnable = weigh(thread, thread->short_runnable, woken_ns, end_ns - woken_ns),
		.cause = thread->cause,
	};

	thread->left_cpu_ns = end_ns;
	thread->blocked_ns = 0;
	if (wait.blocked.weight_ns || wait.runnable.weight_ns)
		output.wait(output.context, end_ns, &wait, thread->stack);
}

// Moves to running or lost, ending the stay if there is one.
static void leave_stay(struct switches *thread, uint64_t time_ns, enum thread_state state,
		       struct switch_output output)
{
	bool was_waiting = is_waiting(thread), was_blocked = thread->totals.state == STATE_BLOCKED;

	enter_state(thread, time_ns, state);
	if (was_blocked)
		thread->blocked_ns = thread->totals.since_ns - thread->left_cpu_ns;
	if (was_waiting)
		report_stay(thread, output);
	forget_stack(thread);
}

static void enter_stay(struct switches *thread, uint64_t time_ns, enum thread_state state)
{
	enter_state(thread, time_ns, state);
	thread->left_cpu_ns = thread->totals.since_ns;
	thread->blocked_ns = 0;
}

void switches_start(struct switches *thread, uint64_t time_ns, enum thread_state state, uint64_t threshold_ns)
{
	*thread = (struct switches){
		.threshold_ns = threshold_ns,
		.totals = {.since_ns = time_ns, .state = state},
		.left_cpu_ns = time_ns,
	};
}

void switches_switch(struct switches *thread, uint64_t time_ns, enum thread_state state,
		     struct switch_output output)
{
	if (state == STATE_RUNNING || state == STATE_LOST) {
		leave_stay(thread, time_ns, state, output);
		return;
	}
	if (is_waiting(thread))
		switches_lose(thread, thread->totals.since_ns, output);
	enter_stay(thread, time_ns, state);
}

bool switches_wake(struct switches *thread, uint64_t time_ns)
{
	if (thread->totals.state != STATE_BLOCKED)
		return false;
	enter_state(thread, time_ns, STATE_RUNNABLE);
	thread->blocked_ns = thread->totals.since_ns - thread->left_cpu_ns;
	return true;
}

bool switches_wait_stack(struct switches *thread, uint64_t time_ns,
			 const struct wait_stack_event *procfs_sample, stack_id stack,
			 struct switch_output output)
{
	if (!procfs_sample->began_ns)
		switches_seen_running(thread, time_ns, output);
	else if (thread->totals.state == STATE_LOST && procfs_sample->began_ns >= thread->totals.since_ns)
		enter_stay(thread, procfs_sample->began_ns, STATE_BLOCKED);
	else if (!is_waiting(thread) || procfs_sample->began_ns < thread->left_cpu_ns)
		return false;
	thread->stack = stack;
	thread->cause = procfs_sample->cause;
	return true;
}

void switches_seen_running(struct switches *thread, uint64_t time_ns, struct switch_output output)
{
	if (thread->totals.state != STATE_RUNNING && time_ns > thread->totals.since_ns)
		leave_stay(thread, time_ns, STATE_RUNNING, output);
}

void switches_lose(struct switches *thread, uint64_t since_ns, struct switch_output output)
{
	leave_stay(thread, since_ns, STATE_LOST, output);
}

void switches_drop_sums(struct switches *thread)
{
	for (size_t i = 0; i < SHORT_WAIT_CLASSES; i++)
		thread->short_blocked[i] = thread->short_runnable[i] = (struct short_waits){0};
}

void switches_flush(struct switches *thread, struct switch_output output)
{
	if (thread->totals.state == STATE_RUNNABLE)
		report_stay(thread, output);
}
