// Gives samples their stacks from Intel PT: a filter on events, for files and live recordings alike.
#pragma once

#include "model/event.h"
#include "pt/code_cache.h"
#include "pt/trace_steps.h"

// A full trace, in one stream for each CPU or each thread. `refill` is as in struct step_supply.
struct trace_supply {
	bool (*refill)(void *context, int32_t cpu_or_tid, struct step_queue *queue);
	void *context;
};

struct pt_stacks_options {
	struct machine *machine;
	struct event_sink sink;
	function_finder *find_function;
	struct binary *kcore; // May be NULL.

	struct trace_timing timing;
	struct trace_supply full_trace; // Zeroed where samples carry windows.
	bool per_cpu, traces_kernel;

	uint32_t depth; // The most frames of a stack; 0 for all.
	bool lists_errors, is_live;
};

// False if dwell was built without PT. Nothing else here may be called then.
bool pt_stacks_available(struct error *err);

// `options` must outlive the filter, and is read afresh.
struct pt_stacks *pt_stacks_new(const struct pt_stacks_options *options);
void pt_stacks_free(struct pt_stacks *stacks);

// Takes events in time order, and passes them on. A sample that has a callchain keeps it.
void pt_stacks_deliver(struct pt_stacks *stacks, const struct event *event);
// Takes an EVENT_SWITCH without passing it on.
void pt_stacks_switch(struct pt_stacks *stacks, const struct event *event);
// Emits the notes on gaps and missing code.
void pt_stacks_finish(struct pt_stacks *stacks);
