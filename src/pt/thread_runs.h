// Which thread a trace belongs to at each moment. A run lasts from a thread's switch onto a CPU to its switch
// off. A thread's stack is valid only if all its runs, on all CPUs, are decoded in order.
#pragma once

#include "base/id_map.h"
#include "pt/call_stack.h"

enum {
	// Runs pile up undecoded between one window and the next. At this many, the older half is dropped.
	PENDING_RUNS_MAX = 1024
};

struct traced_thread {
	struct call_stack calls;
	uint64_t runs_begun, runs_followed;
	int32_t cpu; // Of its last run, or -1.
};

struct thread_run {
	int32_t pid, tid;
	uint64_t number;
	uint64_t in_ns, out_ns; // `out_ns` is UINT64_MAX until it ends.
};

// The runs that are yet to be followed to their end, oldest first.
struct run_queue {
	VECTOR(struct thread_run) runs;
	const struct id_map *threads; // Each struct traced_thread, by ID.
};

void run_queue_begin(struct run_queue *queue, int32_t tid, uint64_t time_ns);
// The run that has not ended, or NULL.
struct thread_run *run_queue_open_run(const struct run_queue *queue);
// Drops those that ended by `time_ns`. `followed` is whether all of their trace was seen.
void run_queue_pass(struct run_queue *queue, uint64_t time_ns, bool followed);
// The stack of the oldest run, or NULL if it began after `time_ns` or its thread has moved on.
struct call_stack *run_queue_stack(const struct run_queue *queue, uint64_t time_ns);
