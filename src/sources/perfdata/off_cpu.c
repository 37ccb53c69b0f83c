// Turns the samples of `perf record --off-cpu` into the events that a live source of sums gives.
#include "sources/perfdata/off_cpu.h"

#include "base/number.h"

struct off_cpu_thread {
	int32_t pid, tid;
	uint64_t start_ns, exit_ns; // `exit_ns` is 0 while it lives.
	uint64_t running_ns, blocked_ns;
};

void off_cpu_free(struct off_cpu *off_cpu)
{
	vector_free(&off_cpu->threads);
	id_map_free(&off_cpu->thread_by_tid);
	id_map_free(&off_cpu->pids);
	vector_free(&off_cpu->chain);
}

// perf's BPF program, which writes long sleeps as they end, puts the TID first. perf's own sums at the end
// have the PID first. In case a later perf mends that, the IDs that other records gave decide where they can.
static bool has_tid_first(const struct off_cpu *off_cpu, const struct perf_record *sample, int32_t first,
			  int32_t second)
{
	bool first_is_pid = id_map_get(&off_cpu->pids, first),
	     second_is_pid = id_map_get(&off_cpu->pids, second);

	return first_is_pid != second_is_pid ? second_is_pid : sample->time_ns < OFF_CPU_SUMS_TIME_NS;
}

void off_cpu_unpack(struct off_cpu *off_cpu, struct perf_record *sample)
{
	struct cursor in = sample->raw;
	int32_t first = (int32_t)cursor_u32(&in), second = (int32_t)cursor_u32(&in);
	bool tid_first = has_tid_first(off_cpu, sample, first, second);
	uint64_t period = cursor_u64(&in), count = cursor_u64(&in);

	if (in.failed || count > cursor_left(&in) / sizeof(uint64_t))
		return;
	// Raw data is not aligned.
	vector_resize(&off_cpu->chain, count);
	cursor_read(&in, off_cpu->chain.items, count * sizeof(uint64_t));
	sample->pid = tid_first ? second : first;
	sample->tid = tid_first ? first : second;
	sample->period = period;
	sample->chain = off_cpu->chain.items;
	sample->chain_count = count;
	sample->misc = PERF_RECORD_MISC_USER;
}

static void emit_totals(const struct off_cpu *off_cpu, const struct off_cpu_thread *thread, uint64_t end_ns)
{
	uint64_t measured_ns = thread->running_ns + thread->blocked_ns;
	uint64_t life_ns = MAX(saturating_sub(thread->exit_ns ? thread->exit_ns : end_ns, thread->start_ns),
			       measured_ns);
	struct event event = {.type = EVENT_TOTALS,
			      .pid = thread->pid,
			      .tid = thread->tid,
			      .cpu = -1,
			      .time_ns = thread->start_ns + life_ns};

	event.totals = (struct totals_event){.since_ns = event.time_ns, .state = STATE_LOST};
	event.totals.state_ns[STATE_RUNNING] = thread->running_ns;
	event.totals.state_ns[STATE_BLOCKED] = thread->blocked_ns;
	event.totals.state_ns[STATE_LOST] = life_ns - measured_ns;
	event_emit(off_cpu->sink, &event);
	event.type = EVENT_EXIT;
	event_emit(off_cpu->sink, &event);
}

// A thread that was not forked in the recording has been there from its start.
static struct off_cpu_thread begin_thread(const struct off_cpu *off_cpu, const struct event *event)
{
	struct off_cpu_thread thread = {.pid = event->pid, .tid = event->tid, .start_ns = event->time_ns};

	if (event->type == EVENT_THREAD)
		return thread;
	thread.start_ns = off_cpu->start_ns;
	event_emit(off_cpu->sink, &(struct event){.type = EVENT_THREAD,
						  .pid = thread.pid,
						  .tid = thread.tid,
						  .cpu = -1,
						  .time_ns = thread.start_ns});
	return thread;
}

static struct off_cpu_thread *thread_of(struct off_cpu *off_cpu, const struct event *event)
{
	uint64_t number = id_map_get(&off_cpu->thread_by_tid, event->tid);

	if (!number) {
		vector_push(&off_cpu->threads, begin_thread(off_cpu, event));
		number = off_cpu->threads.count;
		id_map_set(&off_cpu->thread_by_tid, event->tid, number);
	}

	struct off_cpu_thread *thread = &off_cpu->threads.items[number - 1];

	if (thread->exit_ns && event->type == EVENT_THREAD) {
		emit_totals(off_cpu, thread, event->time_ns);
		*thread = begin_thread(off_cpu, event);
	}
	return thread;
}

static void emit_wait(const struct off_cpu *off_cpu, struct off_cpu_thread *thread, struct event event,
		      const struct perf_record *sample)
{
	struct wait_part part = {.start_ns = thread->start_ns,
				 .end_ns = thread->exit_ns ? thread->exit_ns : event.time_ns,
				 .weight_ns = sample->period,
				 .count = 1};

	if (sample->time_ns < OFF_CPU_SUMS_TIME_NS &&
	    sample->period <= saturating_sub(event.time_ns, thread->start_ns)) {
		part.start_ns = event.time_ns - sample->period;
		part.end_ns = event.time_ns;
		part.exact = true;
	}
	thread->blocked_ns += sample->period;
	event.type = EVENT_WAIT;
	event.wait = (struct wait_event){.blocked = part};
	event_emit(off_cpu->sink, &event);
}

void off_cpu_take(struct off_cpu *off_cpu, struct event *event, const struct perf_record *record,
		  const struct file_event *origin)
{
	struct off_cpu_thread *thread = event->tid > 0 && event->time_ns ? thread_of(off_cpu, event) : NULL;
	enum event_role role = thread && event->type == EVENT_SAMPLE ? origin->role : ROLE_NONE;

	if (event->pid > 0 && role != ROLE_OFF_CPU)
		id_map_set(&off_cpu->pids, event->pid, true);
	if (role == ROLE_RUNNING) {
		thread->running_ns +=
			origin->attr.type == PERF_TYPE_SOFTWARE ? record->period : off_cpu->period_ns;
		event->sample.running = true;
		event->sample.running_ns = thread->running_ns;
	}
	if (thread && event->type == EVENT_EXIT)
		thread->exit_ns = event->time_ns;
	else if (event->type != EVENT_SWITCH)
		event_emit(off_cpu->sink, event);
	if (role == ROLE_OFF_CPU)
		emit_wait(off_cpu, thread, *event, record);
}

void off_cpu_finish(struct off_cpu *off_cpu, uint64_t end_ns)
{
	vector_for_each (thread, &off_cpu->threads)
		emit_totals(off_cpu, thread, end_ns);
}
