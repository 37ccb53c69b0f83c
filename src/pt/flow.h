// Follows one trace through the code, and tells the stack of whichever thread it belongs to.
// It stops at landmarks, the steps other than branches, so that its caller can choose how far to go.
#pragma once

#include "pt/runs.h"
#include "pt/steps.h"

enum {
	RETURN_RING_SIZE = 64 // The most calls whose returns the processor may compress.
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
	struct code *code;
	struct gap_sink gaps;

	enum flow_state state;
	uint64_t now_ns;
	bool has_gaps;
	bool in_gap;     // Nothing has been followed since the last one.
	bool is_replay;  // Time has gone back: this part of the trace has been seen before.
	bool is_unowned; // Set by the caller: any return from the kernel may be to another thread.
	bool is_claimed; // Set by the caller, until the next landmark is taken.

	// The rest is the flow's own.
	struct call_stack *stack, stray;
	struct code_place place;
	struct block *block; // At `address`, or NULL.
	uint64_t address;
	uint64_t branches;
	unsigned branch_count;
	uint64_t returns[RETURN_RING_SIZE];
	unsigned return_top, return_count;
};

// What these point to must outlive the flow.
void flow_init(struct flow *flow, struct code *code, const struct id_map *threads,
	       const struct trace_timing *timing);
void flow_free(struct flow *flow);

// Call it before going on, once threads, runs or mappings may have changed.
void flow_refresh(struct flow *flow);
// Follows branches up to the next landmark, and returns that, or NULL at the end of the trace.
const struct trace_step *flow_landmark(struct flow *flow);
// Follows the code up to the address of that landmark, an interrupt. False if the stack there is unknown.
bool flow_arrive(struct flow *flow, uint64_t address);
// Goes past the landmark.
void flow_take(struct flow *flow);
// Ends the runs up to `time_ns`, whose trace has been followed.
void flow_end_runs(struct flow *flow, uint64_t time_ns);
