// The traces of one recording, and the threads that ran in them.
#pragma once

#include "pt/flow.h"
#include "pt/stacks.h"
#include "pt/window.h"

enum { TRACED_CPUS_MAX = 8192 };

// A CPU's trace, or a thread's.
struct stream {
	struct flow flow;
	struct window window;
	const struct pt_stacks_options *options;
	int32_t cpu_or_tid;
	bool has_runs;
	bool is_unsure; // Threads were switched at unknown places in the trace.
};

// Set the first three, and zero the rest.
struct streams {
	const struct pt_stacks_options *options;
	struct code *code;
	struct gap_sink gaps;
	struct id_map by_key, threads;
};

void streams_free(struct streams *streams);

// Follows full traces as far as each event needs, before the address spaces change with it.
void streams_observe(struct streams *streams, const struct event *event);
// The stream that a sample was taken in, ready to follow, or NULL.
struct stream *streams_of_sample(struct streams *streams, const struct event *sample);
// Whether the stream's flow is now on that thread's stack.
bool stream_is_on_thread(const struct streams *streams, const struct stream *stream, int32_t tid);
