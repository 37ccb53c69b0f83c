// Decides which perf events a recording opens, and how large their rings are.
#pragma once

#include <linux/perf_event.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/vector.h"
#include "model/options.h"

// Each lane has its own ring on each CPU, so that a flood in one costs the others nothing.
enum lane {
	LANE_TASKS, // Its overflow loses every thread's time.
	LANE_CLOCK, // Its overflow loses running time.
	LANE_COUNTERS,
	LANE_WAIT_STACKS, // Wakes no reader: its size is the budget of stack copies for one round.
	LANE_WAKES,
	LANE_OUTER_WAKES,
	LANE_CALLS,
	LANE_COUNT,
};

enum stream_kind {
	STREAM_TASKS, // Switches, mappings, names, forks, exits and deferred callchains.
	STREAM_CLOCK,
	STREAM_COUNTER,
	STREAM_EVERY_WAIT, // A stack at each switch off a CPU.
	STREAM_SOME_WAITS, // The same at a limited rate. Where both are open, this one starts disabled.
	STREAM_WAKES,
	STREAM_OUTER_WAKES, // Always of whole CPUs, and so without user stacks.
	STREAM_CALL_ENTRIES,
	STREAM_CALL_EXITS,
};

// One event, to be opened for every target and CPU.
struct stream {
	enum stream_kind kind;
	enum lane lane;
	const char *name;
	struct perf_event_attr attr;
	uint32_t counter;    // An index into source_info.counters.
	size_t field_offset; // In a tracepoint's data: of the woken thread, or of the call's number.
};

struct plan {
	const struct record_options *options;
	bool restricted; // Only user mode may be sampled.
	bool cpu_wide;   // Events are opened for whole CPUs, not for threads.
	struct branches *branches;
	VECTOR(struct stream) streams;
	size_t ring_bytes[LANE_COUNT]; // 0 for a lane without streams.
	VECTOR(char *) notes;
};

bool plan_make(struct plan *plan, const struct record_options *options, struct error *err);
void plan_free(struct plan *plan);

static inline bool plan_is_cpu_wide(const struct plan *plan, const struct stream *stream)
{
	return plan->cpu_wide || stream->kind == STREAM_OUTER_WAKES;
}

bool plan_has(const struct plan *plan, enum stream_kind kind);
// Leaves out the stream that is missed least, with a note that gives `reason`. False if all are essential.
bool plan_shed(struct plan *plan, const char *reason);
