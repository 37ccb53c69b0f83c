// Turns each record of the rings into the events that it stands for.
#include "sources/perf/intake.h"

#include "base/number.h"
#include "perfabi/translate.h"

// A whole CPU's event can still sample a thread for this long after the record of its switch.
#define LEAVING_NS (20 * NS_PER_US)

// A thread that started during attach may have two events for one stream and CPU. The first to speak counts.
static bool is_repeat(const struct intake *intake, struct member *member, const struct stream *stream,
		      const struct perf_record *record)
{
	if (intake->plan->options->target.kind != TARGET_PROCESSES)
		return false;

	uint64_t key = (uint64_t)(stream - intake->plan->streams.items) << 32 | (uint32_t)record->cpu;
	uint64_t chosen = id_map_get(&member->event_ids, key);

	if (!chosen)
		id_map_set(&member->event_ids, key, record->id);
	return chosen && chosen != record->id;
}

// The time is as good as a random number, and cannot fall into step with threads or events that take turns.
static uint32_t chance_of(uint64_t time_ns)
{
	return time_ns * UINT64_C(0x9e3779b97f4a7c15) >> 32;
}

// Passes on the stack that the thread left its CPU with, if needed.
static void end_wait(const struct intake *intake, struct member *member, uint64_t time_ns)
{
	bool was_read = member->kept.time_ns <= member->read_ns && member->read_ns <= time_ns;

	if (!TAKE_AS(member->wait_is_sampled, false) || was_read || time_ns < member->shown_from_ns ||
	    intake->plan->options->syscalls_only || chance_of(time_ns) % intake->thinning)
		return;
	event_emit(intake->census->sink, &(struct event){.type = EVENT_WAIT_STACK,
							 .pid = member->pid,
							 .tid = member->tid,
							 .cpu = member->cpu,
							 .time_ns = time_ns,
							 .stack = &member->kept.raw,
							 .wait_stack.began_ns = time_ns});
}

static void emit_switch(const struct intake *intake, const struct member *member, uint64_t time_ns,
			enum thread_state state)
{
	event_emit(intake->census->sink, &(struct event){.type = EVENT_SWITCH,
							 .pid = member->pid,
							 .tid = member->tid,
							 .cpu = member->cpu,
							 .time_ns = time_ns,
							 .to.state = state});
}

static void enter_state(struct intake *intake, struct member *member, const struct event *event,
			enum thread_state state)
{
	member->cpu = event->cpu;
	if (state == STATE_RUNNING && member->state != STATE_RUNNING) {
		calls_resume(intake->census->calls, member, event->time_ns);
		end_wait(intake, member, event->time_ns);
	}
	if (TAKE_AS(member->is_unheard, false) || state != member->state)
		roster_set_state(&intake->census->roster, member, event->time_ns, state);
}

static bool is_waiting(const struct member *member)
{
	return member->state == STATE_BLOCKED || member->state == STATE_RUNNABLE;
}

// A sample shows the thread on a CPU, and stands in for a switch that has not come.
static void see_running(struct intake *intake, struct member *member, const struct event *sample)
{
	bool was_waiting = is_waiting(member);

	if (member->first_state == STATE_LOST)
		member->first_state = member->state = STATE_RUNNING;
	enter_state(intake, member, sample, STATE_RUNNING);
	if (was_waiting)
		emit_switch(intake, member, sample->time_ns, STATE_RUNNING);
}

// /proc shows a thread that waits for a CPU as running, and one as asleep a moment before it leaves its CPU.
// Its first switch tells which it was. Nothing has been said of it since, so it is not too late to put that
// right.
static void correct_procfs(const struct intake *intake, struct member *member, bool was_on_cpu)
{
	if (member->first_state == STATE_LOST) {
		member->first_state = member->state = was_on_cpu ? STATE_RUNNING : STATE_BLOCKED;
	} else if (was_on_cpu == is_waiting(member)) {
		member->state = was_on_cpu ? STATE_RUNNING : STATE_RUNNABLE;
		emit_switch(intake, member, member->since_ns, member->state);
	}
}

void intake_lose_samples(struct intake *intake, int cpu, uint64_t since_ns, uint64_t until_ns)
{
	id_map_set(&intake->unsampled_until_ns, cpu, until_ns);
	id_map_for_each (entry, &intake->census->roster.members) {
		const struct member *member = entry->pointer;

		if (!member->exited && !member->is_unheard && member->state == STATE_RUNNING &&
		    member->cpu == cpu)
			emit_switch(intake, member, MAX(since_ns, member->since_ns), STATE_LOST);
	}
}

static void take_switch(struct intake *intake, struct member *member, const struct event *event)
{
	if (member->is_unheard)
		correct_procfs(intake, member, event->to.state != STATE_RUNNING);
	if (event->to.state == member->state)
		return;
	intake->missed_a_wait |= event->to.state == STATE_BLOCKED && !member->wait_is_sampled;
	intake->gears->switches += event->to.state != STATE_RUNNING;
	enter_state(intake, member, event, event->to.state);
	if (event->to.state == STATE_RUNNING &&
	    event->time_ns < id_map_get(&intake->unsampled_until_ns, event->cpu))
		emit_switch(intake, member, event->time_ns, STATE_LOST);
	else
		event_emit(intake->census->sink, event);
}

// Bytes above the root frame would only be copied about.
static void trim_copy(const struct member *member, struct sample_stack *stack)
{
	struct stack_piece *piece = &stack->piece;

	if (!stack->raw.piece_count || member->stack_top <= piece->address ||
	    member->stack_top > piece->address + piece->size)
		return;
	piece->size = member->stack_top - piece->address;
	stack->raw.copy_is_cut = true;
}

// Only when the wait ends is it known whether its stack is worth unwinding. Where every wait is sampled, a
// short one has a chance in proportion to its length.
static void take_wait_sample(struct intake *intake, struct member *member, const struct stream *stream,
			     const struct event *event)
{
	uint64_t spread_ns =
		stream->kind == STREAM_EVERY_WAIT ? intake->plan->options->wait_threshold_ns / 2 : 0;

	see_running(intake, member, event);
	kept_stack_set(&member->kept, event->time_ns, event->stack);
	member->wait_is_sampled = true;
	member->shown_from_ns = event->time_ns + scale(spread_ns, chance_of(event->time_ns), UINT32_MAX);
}

static void take_sample(struct intake *intake, struct member *member, const struct stream *stream,
			const struct perf_record *record, struct event *event)
{
	const struct record_options *options = intake->plan->options;
	bool in_kernel = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
	bool is_leaving = is_waiting(member) && excess(event->time_ns, member->since_ns) < LEAVING_NS;

	if (is_leaving && stream->kind == STREAM_CLOCK)
		return;
	if (!is_leaving && !intake->blind_until_ns)
		see_running(intake, member, event);
	if (options->syscalls && in_kernel && !is_leaving && !event->stack->cookie) {
		kept_stack_set(&member->kept, event->time_ns, event->stack);
		calls_seen_running(intake->census->calls, member);
	}
	if (options->syscalls_only || chance_of(event->time_ns) % intake->thinning)
		return;
	event->sample.event = stream->counter;
	event->sample.running = stream->kind == STREAM_CLOCK;
	event->sample.counted = stream->kind == STREAM_COUNTER;
	if (event->sample.running)
		event->sample.period = NS_PER_S / options->frequency_hz; // Even where it counts cycles.
	event->sample.period *= intake->thinning;
	event_emit(intake->census->sink, event);
}

static void take_call_edge(struct intake *intake, struct member *member, const struct stream *stream,
			   const struct perf_record *record)
{
	struct cursor in = record->raw;

	cursor_seek(&in, stream->field_offset);

	struct syscall_call call = {.pid = member->pid,
				    .tid = member->tid,
				    .number = (int64_t)cursor_u64(&in),
				    .is_32_bit = record->registers_abi == PERF_SAMPLE_REGS_ABI_32};

	// The number is followed by the result or the arguments.
	if (stream->kind == STREAM_CALL_EXITS) {
		calls_exit(intake->census->calls, member, record->time_ns, (int64_t)cursor_u64(&in));
		return;
	}
	cursor_read(&in, call.arguments, sizeof(call.arguments));
	calls_enter(member, record->time_ns, &call);
}

static void take_about_member(struct intake *intake, struct member *member, const struct event *event)
{
	if (event->type == EVENT_MAP)
		member->awaits_code = false;
	if (event->type == EVENT_EXIT)
		census_exit(intake->census, member, event->time_ns);
	else if (event->type != EVENT_SWITCH)
		event_emit(intake->census->sink, event);
	else if (!intake->blind_until_ns)
		take_switch(intake, member, event);
}

static void take_from_tasks(struct intake *intake, const struct stream *stream,
			    const struct perf_record *record, struct event *event)
{
	struct census *census = intake->census;
	// The writer of a fork or a new name may be another thread than the one that it is about.
	struct member *writer = roster_find_live(&census->roster, record->tid), *member;

	if (writer && is_repeat(intake, writer, stream, record))
		return;
	if (event->type == EVENT_THREAD)
		census_fork(census, event);
	else if (event->type == EVENT_EXEC)
		census_exec(census, event);
	else if ((member = writer && writer->tid == event->tid ? writer : census_meet(census, event)))
		take_about_member(intake, member, event);
}

void intake_record(struct intake *intake, const struct stream *stream, const struct perf_record *record)
{
	struct member *member = roster_find_live(&intake->census->roster, record->tid);
	struct sample_stack stack;
	struct event event;

	if (stream->lane == LANE_CALLS && record->type == PERF_RECORD_SAMPLE) {
		if (member && !is_repeat(intake, member, stream, record))
			take_call_edge(intake, member, stream, record);
		return;
	}
	if (perf_record_translate(record, &stack, &event) != TRANSLATED)
		return;
	if (stream->kind == STREAM_TASKS) {
		take_from_tasks(intake, stream, record, &event);
	} else if (event.type != EVENT_SAMPLE) {
		if (stream->kind == STREAM_CLOCK || stream->kind == STREAM_COUNTER)
			event_emit(intake->census->sink, &event);
	} else if (stream->kind == STREAM_WAKES || stream->kind == STREAM_OUTER_WAKES) {
		if (member)
			trim_copy(member, &stack);
		wakes_take(intake->wakes, stream, record, &event, &stack);
	} else if (member && !is_repeat(intake, member, stream, record) &&
		   (!intake->blind_until_ns || stream->kind == STREAM_COUNTER)) {
		trim_copy(member, &stack);
		if (stream->lane == LANE_WAIT_STACKS)
			take_wait_sample(intake, member, stream, &event);
		else
			take_sample(intake, member, stream, record, &event);
	}
}

void intake_finish(struct intake *intake, uint64_t time_ns)
{
	id_map_for_each (entry, &intake->census->roster.members) {
		struct member *member = entry->pointer;

		if (member->exited)
			continue;
		if (census_is_starved(member))
			correct_procfs(intake, member, false);
		end_wait(intake, member, time_ns);
		calls_abandon(intake->census->calls, member, time_ns);
	}
}
