// The traces of one recording, and the threads that ran in them.
#include "pt/trace_streams.h"

#if HAVE_PT

#include "pt/seek.h"

static void stream_free(struct trace_stream *stream)
{
	if (!stream)
		return;
	flow_free(&stream->flow);
	vector_free(&stream->window.bytes);
	free(stream);
}

static void thread_free(struct traced_thread *thread)
{
	if (thread)
		call_stack_free(&thread->calls);
	free(thread);
}

void trace_streams_free(struct trace_streams *streams)
{
	id_map_for_each (entry, &streams->by_key)
		stream_free(entry->pointer);
	id_map_for_each (entry, &streams->threads)
		thread_free(entry->pointer);
	id_map_free(&streams->by_key);
	id_map_free(&streams->threads);
}

static struct traced_thread *thread_of(struct trace_streams *streams, int32_t pid, int32_t tid)
{
	struct traced_thread *thread = id_map_find(&streams->threads, tid);

	if (!thread) {
		thread = NEW(struct traced_thread);
		thread->cpu = -1;
		id_map_put(&streams->threads, tid, thread);
	}
	thread->calls.pid = pid;
	return thread;
}

static bool refill(void *context)
{
	struct trace_stream *stream = context;
	struct trace_supply supply = stream->options->full_trace;

	return supply.refill && supply.refill(supply.context, stream->cpu_or_tid, &stream->flow.steps);
}

static struct trace_stream *stream_by_key(struct trace_streams *streams, int32_t cpu_or_tid)
{
	struct trace_stream *stream = id_map_find(&streams->by_key, cpu_or_tid);

	if (stream)
		return stream;
	stream = NEW(struct trace_stream);
	stream->options = streams->options;
	stream->cpu_or_tid = cpu_or_tid;
	flow_init(&stream->flow, streams->code, &streams->threads, &streams->options->timing);
	stream->flow.gaps = streams->gaps;
	stream->flow.steps.supply = (struct step_supply){refill, stream};
	id_map_put(&streams->by_key, cpu_or_tid, stream);
	return stream;
}

static bool has_times(const struct trace_streams *streams)
{
	return streams->options->timing.tsc.multiplier;
}

// Whether the trace can be followed up to an event that is not a sample.
static bool can_seek(const struct trace_streams *streams)
{
	return streams->options->full_trace.refill && has_times(streams);
}

static void begin_run(struct trace_streams *streams, struct trace_stream *stream, int32_t tid,
		      uint64_t time_ns)
{
	struct traced_thread *thread = id_map_find(&streams->threads, tid);

	run_queue_begin(&stream->flow.runs, tid, time_ns);
	thread->cpu = streams->options->per_cpu ? stream->cpu_or_tid : -1;
	stream->has_runs = true;
}

// NULL where the CPU is unknown. The first thread that a stream is seen with has run since it began.
static struct trace_stream *stream_of(struct trace_streams *streams, int32_t pid, int32_t tid, int32_t cpu)
{
	const struct traced_thread *thread = thread_of(streams, pid, tid);
	int32_t known_cpu = cpu < 0 ? thread->cpu : cpu;

	if (streams->options->per_cpu && (known_cpu < 0 || known_cpu >= TRACED_CPUS_MAX))
		return NULL;

	struct trace_stream *stream = stream_by_key(streams, streams->options->per_cpu ? known_cpu : tid);

	if (!stream->has_runs)
		begin_run(streams, stream, tid, 0);
	return stream;
}

static void end_run(struct trace_streams *streams, struct trace_stream *stream, uint64_t time_ns)
{
	struct thread_run *run = run_queue_open_run(&stream->flow.runs);

	if (!run)
		return;
	run->out_ns = time_ns;
	stream->switches_are_unknown |= !has_times(streams);
	if (!can_seek(streams))
		return;
	// The thread may go on in another CPU's trace, so this run is followed to its end now.
	flow_refresh(&stream->flow);
	stream->flow.thread_is_unknown = stream->switches_are_unknown;
	seek_time(&stream->flow, time_ns);
	flow_end_runs(&stream->flow, time_ns);
	stream->switches_are_unknown = false;
}

static void observe_switch(struct trace_streams *streams, const struct event *event)
{
	struct trace_stream *stream =
		streams->options->per_cpu ? stream_of(streams, event->pid, event->tid, event->cpu) : NULL;
	const struct thread_run *run = stream ? run_queue_open_run(&stream->flow.runs) : NULL;
	bool is_open = run && run->tid == event->tid;

	if (!stream)
		return;
	if (event->to.state != STATE_RUNNING) {
		stream->switches_are_unknown |= run && !is_open;
		end_run(streams, stream, event->time_ns);
	} else if (!is_open) {
		end_run(streams, stream, event->time_ns);
		begin_run(streams, stream, event->tid, event->time_ns);
	}
}

static void observe_exit(struct trace_streams *streams, const struct event *event)
{
	struct traced_thread *thread = id_map_find(&streams->threads, event->tid);

	if (!thread)
		return;
	if (!streams->options->per_cpu) {
		stream_free(id_map_find(&streams->by_key, event->tid));
		id_map_remove(&streams->by_key, event->tid);
	} else if (thread->cpu >= 0) {
		struct trace_stream *stream = stream_by_key(streams, thread->cpu);
		const struct thread_run *run = run_queue_open_run(&stream->flow.runs);

		if (run && run->tid == event->tid)
			end_run(streams, stream, event->time_ns);
	}
	id_map_remove(&streams->threads, event->tid);
	thread_free(thread);
}

static void catch_up(struct trace_stream *stream, uint64_t time_ns)
{
	flow_refresh(&stream->flow);
	stream->flow.thread_is_unknown = stream->switches_are_unknown;
	seek_surely_before(&stream->flow, time_ns);
}

static void observe_fork(struct trace_streams *streams, const struct event *event)
{
	const struct thread_event *fork = &event->thread;

	if (!fork->forked || fork->parent_pid == event->pid || fork->parent_tid <= 0 ||
	    fork->parent_tid == event->tid || !can_seek(streams))
		return;

	struct trace_stream *stream = stream_of(streams, fork->parent_pid, fork->parent_tid, event->cpu);

	if (!stream)
		return;
	catch_up(stream, event->time_ns);
	// The parent's stack is that of the fork only if it is still in the same system call at this time.
	if (trace_stream_is_on_thread(streams, stream, fork->parent_tid) &&
	    seek_is_at(&stream->flow, event->time_ns))
		call_stack_inherit(&thread_of(streams, event->pid, event->tid)->calls, stream->flow.stack);
}

static bool replaces_code(const struct trace_streams *streams, const struct event *event)
{
	struct address_space space = machine_space(streams->options->machine, event->pid);

	if (event->type == EVENT_EXEC)
		return space.count;
	for (size_t i = 0; i < space.count; i++)
		if (space.mappings[i].start < event->map.start + event->map.size &&
		    event->map.start < space.mappings[i].end)
			return true;
	return false;
}

void trace_streams_observe(struct trace_streams *streams, const struct event *event)
{
	if (event->type == EVENT_LOSS && event->loss.since_ns && streams->options->per_cpu)
		id_map_for_each (entry, &streams->by_key)
			((struct trace_stream *)entry->pointer)->switches_are_unknown = true;
	if (event->tid <= 0)
		return;
	if (event->type == EVENT_SWITCH) {
		observe_switch(streams, event);
	} else if (event->type == EVENT_EXIT) {
		observe_exit(streams, event);
	} else if (event->type == EVENT_THREAD) {
		observe_fork(streams, event);
	} else if ((event->type == EVENT_EXEC || event->type == EVENT_MAP) && can_seek(streams) &&
		   replaces_code(streams, event)) {
		id_map_for_each (entry, &streams->by_key)
			catch_up(entry->pointer, event->time_ns);
	}
}

struct trace_stream *trace_streams_of_sample(struct trace_streams *streams, const struct event *sample)
{
	struct trace_stream *stream =
		sample->tid > 0 ? stream_of(streams, sample->pid, sample->tid, sample->cpu) : NULL;
	const struct thread_run *run = stream ? run_queue_open_run(&stream->flow.runs) : NULL;

	if (!stream)
		return NULL;
	// A sample in the kernel may fall between one thread's switch and the next's.
	if (!run && sample->stack->kernel_count && !sample->stack->trace_size)
		return NULL;

	const struct traced_thread *thread = id_map_find(&streams->threads, sample->tid);

	stream->flow.thread_is_unknown = stream->switches_are_unknown || !run || run->tid != sample->tid ||
					 run->number != thread->runs_begun;
	stream->switches_are_unknown = false;
	if (stream->flow.thread_is_unknown) {
		run_queue_pass(&stream->flow.runs, UINT64_MAX, false);
		begin_run(streams, stream, sample->tid, 0);
	}
	flow_refresh(&stream->flow);
	return stream;
}

bool trace_stream_is_on_thread(const struct trace_streams *streams, const struct trace_stream *stream,
			       int32_t tid)
{
	const struct traced_thread *thread = id_map_find(&streams->threads, tid);

	return thread && stream->flow.stack == &thread->calls;
}

#endif
