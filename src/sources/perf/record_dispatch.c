// Turns each record of the rings into the events that it stands for.
#include "sources/perf/record_dispatch.h"

#include "base/number.h"
#include "perfabi/translate.h"

// A whole CPU's event can still sample a thread for this long after the record of its switch, while the
// kernel finishes switching. That takes a few microseconds, and more in a virtual machine.
#define LEAVING_NS (20 * NS_PER_US)

// A thread that started during attach may have inherited an event and been given the same one too. Only
// the records of whichever writes first count.
static bool is_repeat(const struct record_dispatch *dispatch, struct tracked_thread *thread,
		      const struct planned_event *planned, const struct perf_record *record)
{
	if (!plan_attaches_to_threads(dispatch->plan))
		return false;

	uint64_t key = (uint64_t)(planned - dispatch->plan->events.items) << 32 | (uint32_t)record->cpu;
	uint64_t chosen = id_map_get(&thread->event_ids, key);

	if (!chosen)
		id_map_set(&thread->event_ids, key, record->id);
	return chosen && chosen != record->id;
}

// A hash of the time serves as a random number. Keeping every Nth sample could always pick the same thread.
static uint32_t chance_of(uint64_t time_ns)
{
	return time_ns * UINT64_C(0x9e3779b97f4a7c15) >> 32;
}

// Passes on the stack that the thread left its CPU with, if needed.
static void end_wait(const struct record_dispatch *dispatch, struct tracked_thread *thread, uint64_t time_ns)
{
	bool was_read = thread->saved.time_ns <= thread->read_ns && thread->read_ns <= time_ns;

	if (!TAKE_AS(thread->wait_is_sampled, false) || was_read || time_ns < thread->shown_from_ns ||
	    dispatch->plan->options->syscalls_only || chance_of(time_ns) % dispatch->thinning)
		return;
	// It was preempted at some point of its running time, and any such point is as likely as another.
	if (thread->is_preempted)
		thread->saved.raw.interpreted = thread->running_frames.raw.interpreted;
	event_emit(dispatch->tracker->sink, &(struct event){.type = EVENT_WAIT_STACK,
							    .pid = thread->pid,
							    .tid = thread->tid,
							    .cpu = thread->cpu,
							    .time_ns = time_ns,
							    .stack = &thread->saved.raw,
							    .wait_stack.began_ns = time_ns});
	thread->saved.raw.interpreted = NULL;
}

static void emit_switch(const struct record_dispatch *dispatch, const struct tracked_thread *thread,
			uint64_t time_ns, enum thread_state state)
{
	event_emit(dispatch->tracker->sink, &(struct event){.type = EVENT_SWITCH,
							    .pid = thread->pid,
							    .tid = thread->tid,
							    .cpu = thread->cpu,
							    .time_ns = time_ns,
							    .to.state = state});
}

// The thread is getting a CPU.
static void explain_cpu_wait(const struct record_dispatch *dispatch, const struct tracked_thread *thread,
			     uint64_t time_ns)
{
	if (thread->state != STATE_RUNNABLE || !dispatch->quotas)
		return;
	struct raw_target target = cpu_quotas_explain(
		dispatch->quotas, &(struct cpu_wait){thread->pid, thread->tid, thread->since_ns, time_ns,
						     saturating_sub(time_ns, thread->since_ns), true});
	if (target.kind)
		event_emit(dispatch->tracker->sink, &(struct event){.type = EVENT_TARGET,
								    .pid = thread->pid,
								    .tid = thread->tid,
								    .cpu = -1,
								    .time_ns = time_ns,
								    .target = &target});
}

static void enter_state(struct record_dispatch *dispatch, struct tracked_thread *thread,
			const struct event *event, enum thread_state state)
{
	thread->cpu = event->cpu;
	if (state == STATE_RUNNING && thread->state != STATE_RUNNING) {
		explain_cpu_wait(dispatch, thread, event->time_ns);
		syscall_tracker_resume(dispatch->tracker->syscalls, thread, event->time_ns);
		end_wait(dispatch, thread, event->time_ns);
	}
	running_frames_follow(&dispatch->running_frames, thread, state);
	if (TAKE_AS(thread->is_unheard, false) || state != thread->state)
		thread_table_set_state(&dispatch->tracker->threads, thread, event->time_ns, state);
}

static bool is_waiting(const struct tracked_thread *thread)
{
	return thread->state == STATE_BLOCKED || thread->state == STATE_RUNNABLE;
}

// A sample shows the thread on a CPU, and stands in for a switch that has not come.
static void see_running(struct record_dispatch *dispatch, struct tracked_thread *thread,
			const struct event *sample)
{
	bool was_waiting = is_waiting(thread);

	if (thread->first_state == STATE_LOST)
		thread->first_state = thread->state = STATE_RUNNING;
	enter_state(dispatch, thread, sample, STATE_RUNNING);
	if (was_waiting)
		emit_switch(dispatch, thread, sample->time_ns, STATE_RUNNING);
}

// /proc shows a thread that waits for a CPU as running, and one as asleep a moment before it leaves its CPU.
// Its first switch tells which it was. Nothing has been said of it since, so it is not too late to put that
// right.
static void correct_procfs(const struct record_dispatch *dispatch, struct tracked_thread *thread,
			   bool was_on_cpu)
{
	if (thread->first_state == STATE_LOST) {
		thread->first_state = thread->state = was_on_cpu ? STATE_RUNNING : STATE_BLOCKED;
	} else if (was_on_cpu == is_waiting(thread)) {
		thread->state = was_on_cpu ? STATE_RUNNING : STATE_RUNNABLE;
		emit_switch(dispatch, thread, thread->since_ns, thread->state);
	}
}

void record_dispatch_lose_samples(struct record_dispatch *dispatch, int cpu, uint64_t since_ns,
				  uint64_t until_ns)
{
	id_map_set(&dispatch->unsampled_until_ns, cpu, until_ns);
	id_map_for_each (entry, &dispatch->tracker->threads.by_tid) {
		const struct tracked_thread *thread = entry->pointer;

		if (!thread->exited && !thread->is_unheard && thread->state == STATE_RUNNING &&
		    thread->cpu == cpu)
			emit_switch(dispatch, thread, MAX(since_ns, thread->since_ns), STATE_LOST);
	}
}

static void take_switch(struct record_dispatch *dispatch, struct tracked_thread *thread,
			const struct event *event)
{
	if (thread->is_unheard)
		correct_procfs(dispatch, thread, event->to.state != STATE_RUNNING);
	if (event->to.state == thread->state)
		return;
	dispatch->missed_a_wait |= event->to.state == STATE_BLOCKED && !thread->wait_is_sampled;
	dispatch->wait_rate_limit->switches += event->to.state != STATE_RUNNING;
	enter_state(dispatch, thread, event, event->to.state);
	if (event->to.state == STATE_RUNNING &&
	    event->time_ns < id_map_get(&dispatch->unsampled_until_ns, event->cpu))
		emit_switch(dispatch, thread, event->time_ns, STATE_LOST);
	else
		event_emit(dispatch->tracker->sink, event);
}

// Bytes above the root frame are of no use to the walk, so they are not queued.
static void trim_copy(const struct tracked_thread *thread, struct sample_stack *stack)
{
	struct stack_piece *piece = &stack->piece;

	if (!stack->raw.piece_count || thread->stack_top <= piece->address ||
	    thread->stack_top > piece->address + piece->size)
		return;
	piece->size = thread->stack_top - piece->address;
	stack->raw.copy_is_cut = true;
}

// Only when the wait ends is it known whether its stack is worth unwinding. Where every wait is sampled, a
// short one has a chance in proportion to its length.
static void take_wait_sample(struct record_dispatch *dispatch, struct tracked_thread *thread,
			     const struct planned_event *planned, const struct event *event)
{
	uint64_t spread_ns =
		planned->kind == PLAN_EVERY_WAIT ? dispatch->plan->options->wait_threshold_ns / 2 : 0;

	see_running(dispatch, thread, event);
	saved_stack_set(&thread->saved, event->time_ns, event->stack);
	thread->wait_is_sampled = true;
	thread->shown_from_ns = event->time_ns + scale(spread_ns, chance_of(event->time_ns), UINT32_MAX);
}

static void take_sample(struct record_dispatch *dispatch, struct tracked_thread *thread,
			const struct planned_event *planned, const struct perf_record *record,
			struct event *event)
{
	const struct record_options *options = dispatch->plan->options;
	bool in_kernel = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
	bool is_leaving = is_waiting(thread) && saturating_sub(event->time_ns, thread->since_ns) < LEAVING_NS;

	if (is_leaving && planned->kind == PLAN_CLOCK)
		return;
	if (!is_leaving && !dispatch->blind_until_ns)
		see_running(dispatch, thread, event);
	if (options->syscalls && in_kernel && !is_leaving && !event->stack->cookie) {
		saved_stack_set(&thread->saved, event->time_ns, event->stack);
		syscall_tracker_seen_running(dispatch->tracker->syscalls, thread);
	}
	if (options->syscalls_only || chance_of(event->time_ns) % dispatch->thinning)
		return;
	event->sample.event = planned->counter;
	event->sample.running = planned->kind == PLAN_CLOCK;
	event->sample.counted = planned->kind == PLAN_COUNTER;
	if (event->sample.running)
		event->sample.period = NS_PER_S / options->frequency_hz; // Even where it counts cycles.
	event->sample.period *= dispatch->thinning;

	struct raw_stack stack = *event->stack;

	// Other events do not fall evenly on running time, so a reading says nothing of where they fell.
	if (event->sample.running)
		stack.interpreted = running_frames_of(&dispatch->running_frames, thread);
	event->stack = &stack;
	event_emit(dispatch->tracker->sink, event);
	event->stack = NULL;
}

static void take_call_edge(struct record_dispatch *dispatch, struct tracked_thread *thread,
			   const struct planned_event *planned, const struct perf_record *record)
{
	struct cursor in = record->raw;

	cursor_seek(&in, planned->field_offset);

	struct syscall_invocation call = {
		.pid = thread->pid,
		.tid = thread->tid,
		.number = (int64_t)cursor_u64(&in),
		.architecture = native_architecture(record->registers_abi == PERF_SAMPLE_REGS_ABI_32)};

	// The number is followed by the result or the arguments.
	if (planned->kind == PLAN_SYSCALL_EXITS) {
		syscall_tracker_exit(dispatch->tracker->syscalls, thread, record->time_ns,
				     (int64_t)cursor_u64(&in));
		return;
	}
	cursor_read(&in, call.arguments, sizeof(call.arguments));
	syscall_tracker_enter(thread, record->time_ns, &call);
}

static void take_about_thread(struct record_dispatch *dispatch, struct tracked_thread *thread,
			      const struct event *event)
{
	if (event->type == EVENT_MAP)
		thread->awaits_code = false;
	if (event->type == EVENT_EXIT)
		thread_tracker_exit(dispatch->tracker, thread, event->time_ns);
	else if (event->type != EVENT_SWITCH)
		event_emit(dispatch->tracker->sink, event);
	else if (!dispatch->blind_until_ns)
		take_switch(dispatch, thread, event);
}

static void take_from_tasks(struct record_dispatch *dispatch, const struct planned_event *planned,
			    const struct perf_record *record, struct event *event)
{
	struct thread_tracker *tracker = dispatch->tracker;
	// The writer of a fork or a new name may be another thread than the one that it is about.
	struct tracked_thread *writer = thread_table_find_live(&tracker->threads, record->tid), *thread;

	if (writer && is_repeat(dispatch, writer, planned, record))
		return;
	if (event->type == EVENT_THREAD)
		thread_tracker_fork(tracker, event);
	else if (event->type == EVENT_EXEC)
		thread_tracker_exec(tracker, event);
	else if ((thread =
			  writer && writer->tid == event->tid ? writer : thread_tracker_meet(tracker, event)))
		take_about_thread(dispatch, thread, event);
}

void record_dispatch_take(struct record_dispatch *dispatch, const struct planned_event *planned,
			  const struct perf_record *record)
{
	struct tracked_thread *thread = thread_table_find_live(&dispatch->tracker->threads, record->tid);
	struct sample_stack stack;
	struct event event;

	if (planned->ring_kind == RING_SYSCALLS && record->type == PERF_RECORD_SAMPLE) {
		if (thread && !is_repeat(dispatch, thread, planned, record))
			take_call_edge(dispatch, thread, planned, record);
		return;
	}
	if (perf_record_translate(record, &stack, &event) != TRANSLATED)
		return;
	if (planned->kind == PLAN_TASKS) {
		take_from_tasks(dispatch, planned, record, &event);
	} else if (event.type != EVENT_SAMPLE) {
		if (planned->kind == PLAN_CLOCK || planned->kind == PLAN_COUNTER)
			event_emit(dispatch->tracker->sink, &event);
	} else if (planned->kind == PLAN_WAKES || planned->kind == PLAN_OUTER_WAKES) {
		if (thread)
			trim_copy(thread, &stack);
		wakes_take(dispatch->wakes, planned, record, &event, &stack);
	} else if (thread && !is_repeat(dispatch, thread, planned, record) &&
		   (!dispatch->blind_until_ns || planned->kind == PLAN_COUNTER)) {
		trim_copy(thread, &stack);
		if (planned->ring_kind == RING_WAIT_STACKS)
			take_wait_sample(dispatch, thread, planned, &event);
		else
			take_sample(dispatch, thread, planned, record, &event);
	}
}

void record_dispatch_finish(struct record_dispatch *dispatch, uint64_t time_ns)
{
	id_map_for_each (entry, &dispatch->tracker->threads.by_tid) {
		struct tracked_thread *thread = entry->pointer;

		if (thread->exited)
			continue;
		if (thread_tracker_is_starved(thread))
			correct_procfs(dispatch, thread, false);
		end_wait(dispatch, thread, time_ns);
		syscall_tracker_abandon(dispatch->tracker->syscalls, thread, time_ns);
	}
}
