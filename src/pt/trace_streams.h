// The traces of one recording, and the threads that ran in them.
#pragma once

#include "pt/aux_window.h"
#include "pt/control_flow.h"
#include "pt/sample_stacks.h"

enum { TRACED_CPUS_MAX = 8192 }; // The largest NR_CPUS of an x86-64 kernel.

// A CPU's trace, or a thread's.
struct trace_stream {
	struct flow flow;
	struct aux_window window;
	const struct pt_stacks_options *options;
	int32_t cpu_or_tid;
	bool has_runs;
	bool switches_are_unknown; // Threads were switched at unknown places in the trace.
};

// Set the first three, and zero the rest.
struct trace_streams {
	const struct pt_stacks_options *options;
	struct code_cache *code;
	struct gap_sink gaps;
	struct id_map by_key, threads;
};

void trace_streams_free(struct trace_streams *streams);

// Follows full traces as far as each event needs, before the address spaces change with it.
void trace_streams_observe(struct trace_streams *streams, const struct event *event);
// The stream that a sample was taken in, ready to follow, or NULL.
struct trace_stream *trace_streams_of_sample(struct trace_streams *streams, const struct event *sample);
// Whether the stream's flow is now on that thread's stack.
bool trace_stream_is_on_thread(const struct trace_streams *streams, const struct trace_stream *stream,
			       int32_t tid);
