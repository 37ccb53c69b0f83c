// Turns a perf.data's scheduler records into the events that a live source of switches gives.
#include "sources/perfdata/scheduler.h"

enum {
	// Of sched_switch's `prev_state`. The bit that marks preemption has moved, but always lay above
	// these.
	SLEEPING_STATES = 0xff,
	// Of a tracepoint's `common_flags`: in a hard, a soft or a non-maskable interrupt.
	INTERRUPT_FLAGS = 0x08 | 0x10 | 0x40,
};

void scheduler_free(struct scheduler *scheduler)
{
	id_map_free(&scheduler->pid_by_tid);
	id_map_free(&scheduler->exited);
	id_map_free(&scheduler->tid_by_kernel_tid);
	id_map_free(&scheduler->last_time_by_cpu);
	id_map_free(&scheduler->on_cpu_ns);
	id_map_free(&scheduler->last_time_by_tid);
}

// A thread runs on for a moment after its exit record, and the idle threads all share the ID 0.
static bool has_timeline(const struct scheduler *scheduler, int32_t tid)
{
	return tid > 0 && !id_map_get(&scheduler->exited, tid);
}

static void follow_threads(struct scheduler *scheduler, const struct event *event)
{
	if (event->tid <= 0)
		return;
	if (event->type == EVENT_THREAD || event->type == EVENT_EXEC)
		id_map_remove(&scheduler->exited, event->tid);
	if (event->type == EVENT_EXIT)
		id_map_set(&scheduler->exited, event->tid, true);
	id_map_set(&scheduler->pid_by_tid, event->tid,
		   has_timeline(scheduler, event->tid) ? (uint32_t)event->pid : 0);
}

static void learn_kernel_tid(struct scheduler *scheduler, const struct perf_record *sample,
			     const struct file_event *origin)
{
	uint64_t kernel_tid;

	if (sample->tid <= 0 ||
	    !tracepoint_format_value(origin->format, FIELD_CURRENT_TID, sample->raw, &kernel_tid))
		return;
	scheduler->in_namespace |= kernel_tid != (uint64_t)sample->tid;
	if (scheduler->in_namespace)
		id_map_set(&scheduler->tid_by_kernel_tid, kernel_tid, sample->tid);
}

// The thread that a tracepoint's field names, or 0.
static int32_t named_thread(const struct scheduler *scheduler, const struct perf_record *sample,
			    const struct file_event *origin, enum tracepoint_field field)
{
	uint64_t tid;

	tracepoint_format_value(origin->format, field, sample->raw, &tid);
	if (scheduler->in_namespace)
		tid = id_map_get(&scheduler->tid_by_kernel_tid, tid);
	return has_timeline(scheduler, (int32_t)tid) ? (int32_t)tid : 0;
}

static void emit_switch(const struct scheduler *scheduler, const struct event *cause, int32_t tid,
			enum thread_state state)
{
	int32_t pid = (int32_t)id_map_get(&scheduler->pid_by_tid, tid);

	if (pid)
		event_emit(scheduler->sink, &(struct event){.type = EVENT_SWITCH,
							    .pid = pid,
							    .tid = tid,
							    .cpu = cause->cpu,
							    .time_ns = cause->time_ns,
							    .to.state = state});
}

static void emit_wait_stack(const struct scheduler *scheduler, struct event event)
{
	event.type = EVENT_WAIT_STACK;
	event.wait_stack = (struct wait_stack_event){0};
	if (has_timeline(scheduler, event.tid))
		event_emit(scheduler->sink, &event);
}

static void take_sched_switch(const struct scheduler *scheduler, const struct event *event,
			      const struct perf_record *sample, const struct file_event *origin)
{
	uint64_t state;

	if (!tracepoint_format_value(origin->format, FIELD_PREVIOUS_STATE, sample->raw, &state))
		return;
	emit_switch(scheduler, event, event->tid, state & SLEEPING_STATES ? STATE_BLOCKED : STATE_RUNNABLE);
	emit_switch(scheduler, event, named_thread(scheduler, sample, origin, FIELD_NEXT_TID), STATE_RUNNING);
}

static void take_wake(const struct scheduler *scheduler, struct event event, const struct perf_record *sample,
		      const struct file_event *origin)
{
	uint64_t flags;

	tracepoint_format_value(origin->format, FIELD_FLAGS, sample->raw, &flags);
	event.type = EVENT_WAKE;
	event.wake = (struct wake_event){
		.woken_tid = named_thread(scheduler, sample, origin, FIELD_WOKEN_TID),
		.kind = flags & INTERRUPT_FLAGS ? WAKER_INTERRUPT : WAKER_UNKNOWN,
	};
	if (event.wake.woken_tid)
		event_emit(scheduler->sink, &event);
}

static void take_sample(struct scheduler *scheduler, struct event *event, const struct perf_record *sample,
			const struct file_event *origin)
{
	event->sample.running = origin->role == ROLE_RUNNING && has_timeline(scheduler, event->tid);
	event_emit(scheduler->sink, event);
	if (origin->format)
		learn_kernel_tid(scheduler, sample, origin);
	if (origin->role == ROLE_WAIT_STACK || origin->role == ROLE_SCHED_SWITCH)
		emit_wait_stack(scheduler, *event);
	if (origin->role == ROLE_SCHED_SWITCH)
		take_sched_switch(scheduler, event, sample, origin);
	if (origin->role == ROLE_WAKE)
		take_wake(scheduler, *event, sample, origin);
}

static void lose_thread(const struct scheduler *scheduler, int32_t tid, uint64_t since_ns)
{
	emit_switch(scheduler, &(struct event){.cpu = -1, .time_ns = since_ns}, tid, STATE_LOST);
}

// A thread can arrive on another CPU long before the one that it left tells of having lost that switch.
static void follow_arrivals(struct scheduler *scheduler, const struct event *event)
{
	uint64_t seen_ns = id_map_get(&scheduler->on_cpu_ns, event->tid);
	bool arrives = event->type == EVENT_SWITCH && event->to.state == STATE_RUNNING;

	if (event->type == EVENT_LOSS && event->loss.since_ns)
		id_map_free(&scheduler->on_cpu_ns);
	if (arrives && seen_ns)
		lose_thread(scheduler, event->tid, seen_ns);
	if (arrives ? has_timeline(scheduler, event->tid) : seen_ns && event->type == EVENT_SAMPLE)
		id_map_set(&scheduler->on_cpu_ns, event->tid, event->time_ns);
	else if (event->type == EVENT_SWITCH || event->type == EVENT_EXIT)
		id_map_remove(&scheduler->on_cpu_ns, event->tid);
}

static bool shows_state(const struct event *event)
{
	return event->type == EVENT_SAMPLE || event->type == EVENT_SWITCH || event->type == EVENT_THREAD ||
	       event->type == EVENT_EXEC;
}

// Without CPUs, nothing tells which records shared the buffer that overflowed, and others may have gone on
// filling. So no thread's state is known beyond its own last record.
static void follow_unplaced(struct scheduler *scheduler, const struct event *event, bool is_loss)
{
	if (event->type == EVENT_EXIT)
		id_map_remove(&scheduler->last_time_by_tid, event->tid);
	else if (shows_state(event) && has_timeline(scheduler, event->tid))
		id_map_set(&scheduler->last_time_by_tid, event->tid, event->time_ns);
	if (!is_loss)
		return;
	id_map_for_each (entry, &scheduler->last_time_by_tid)
		lose_thread(scheduler, (int32_t)entry->key, entry->value);
	id_map_free(&scheduler->last_time_by_tid);
}

void scheduler_take(struct scheduler *scheduler, struct event *event, const struct perf_record *record,
		    const struct file_event *origin)
{
	// Each CPU has its own buffer, and what was lost came after the last record that fitted in it.
	if (record->type == PERF_RECORD_LOST)
		event->loss.since_ns = id_map_get(&scheduler->last_time_by_cpu, (uint32_t)event->cpu);
	id_map_set(&scheduler->last_time_by_cpu, (uint32_t)event->cpu, event->time_ns);
	follow_threads(scheduler, event);
	if (scheduler->kind == WALL_TIME_SWITCH_RECORDS)
		follow_arrivals(scheduler, event);
	if (event->cpu < 0)
		follow_unplaced(scheduler, event, record->type == PERF_RECORD_LOST);

	if (event->type == EVENT_SAMPLE)
		take_sample(scheduler, event, record, origin);
	else if (event->type != EVENT_SWITCH ||
		 (scheduler->kind == WALL_TIME_SWITCH_RECORDS && has_timeline(scheduler, event->tid)))
		event_emit(scheduler->sink, event);
	// A command's recording begins at its exec, with no switch to say that it is running.
	if (event->type == EVENT_EXEC)
		emit_switch(scheduler, event, event->tid, STATE_RUNNING);
}
