// Which thread a trace belongs to at each moment. A CPU's trace is a series of runs of different threads, and
// a thread's stack holds only while its runs, on all CPUs, are followed in order and without one missing.
#pragma once

#include "base/id_map.h"
#include "pt/calls.h"

enum {
	PENDING_RUNS_MAX = 1024 // Older ones are given up.
};

struct traced_thread {
	struct call_stack calls;
	uint64_t runs_begun, runs_followed;
	int32_t cpu; // Of its last run, or -1.
};

struct run {
	int32_t pid, tid;
	uint64_t number;
	uint64_t in_ns, out_ns; // `out_ns` is UINT64_MAX until it ends.
};

// The runs that are yet to be followed to their end, oldest first.
struct run_queue {
	VECTOR(struct run) runs;
	const struct id_map *threads; // Each struct traced_thread, by ID.
};

void run_queue_begin(struct run_queue *queue, int32_t tid, uint64_t time_ns);
// The run that has not ended, or NULL.
struct run *run_queue_open_run(const struct run_queue *queue);
// Drops those that ended by `time_ns`. `followed` is whether all of their trace was seen.
void run_queue_pass(struct run_queue *queue, uint64_t time_ns, bool followed);
// The stack of the oldest run, or NULL if it began after `time_ns` or its thread has moved on.
struct call_stack *run_queue_stack(const struct run_queue *queue, uint64_t time_ns);
