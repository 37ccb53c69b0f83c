// Replays one trace against the program's code, and keeps the call stack of the thread that is running.
// It halts at each stop point, which is any step other than a branch, so its caller can choose how far to go.
#pragma once

#include "pt/thread_runs.h"
#include "pt/trace_steps.h"

enum {
	RETURN_RING_SIZE = 64 // The depth of the processor's own stack for return compression.
};

enum flow_state {
	FLOW_LOST, // The address is unknown until the trace next gives one.
	FLOW_PAUSED,
	FLOW_RUNNING,
};

struct gap {
	enum gap_cause cause;
	uint64_t time_ns, address; // 0 where unknown.
	int32_t pid;
};

struct gap_sink {
	void (*report)(void *context, const struct gap *gap);
	void *context;
};

struct flow {
	struct step_queue steps;
	struct run_queue runs;
	struct code_cache *code;
	struct gap_sink gaps;

	enum flow_state state;
	uint64_t now_ns;
	bool has_gaps;
	bool in_gap;            // Nothing has been followed since the last one.
	bool is_replay;         // Time has gone back: this part of the trace has been seen before.
	bool thread_is_unknown; // Set by the caller: any return from the kernel may be to another thread.
	bool stop_has_sample;   // Set by the caller: a sample has been matched to the current stop point.

	// The rest is the flow's own.
	struct call_stack *stack;
	struct call_stack placeholder_stack; // Stands in while the running thread is unknown or has exited.
	struct mapped_code mapped;
	struct block *block; // At `address`, or NULL.
	uint64_t address;
	uint64_t branches;
	unsigned branch_count;
	uint64_t returns[RETURN_RING_SIZE];
	unsigned return_top, return_count;
};

// What these point to must outlive the flow.
void flow_init(struct flow *flow, struct code_cache *code, const struct id_map *threads,
	       const struct trace_timing *timing);
void flow_free(struct flow *flow);

// Call it before going on, once threads, runs or mappings may have changed.
void flow_refresh(struct flow *flow);
// Follows branches up to the next stop point, and returns that, or NULL at the end of the trace.
const struct trace_step *flow_stop_point(struct flow *flow);
// Follows the code up to the address of that stop point, an interrupt. False if the stack there is unknown.
bool flow_arrive(struct flow *flow, uint64_t address);
// Applies the stop point's step, and moves past it.
void flow_take(struct flow *flow);
// Ends the runs up to `time_ns`, whose trace has been followed.
void flow_end_runs(struct flow *flow, uint64_t time_ns);
