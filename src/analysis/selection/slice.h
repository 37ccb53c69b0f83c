// The unit of every view: a weight with a thread, a time and a stack.
#pragma once

#include "analysis/selection/call_paths.h"
#include "model/profile.h"

// Some of one thread's time with one stack, or one sample of a counter.
// As with intervals, the weight lies somewhere within the interval, and fills it only if exact.
struct slice {
	uint64_t start_ns, end_ns;       // On the recording's clock, cut to the range.
	uint64_t weight;                 // Never 0. Prorated where the interval was cut.
	const struct interval *interval; // What it was cut from, for its CPU, flags, call, lock and waker.
	uint32_t thread;                 // Whose stack this is: an index into the profile's threads.
	uint32_t waiter; // Whose time it is. Differs from `thread` only outside the wall view.
	string_id name;  // The name of `thread` at the time.
	stack_id stack;
	path_id path;
	uint32_t count;    // Of samples while running, otherwise of waits.
	uint8_t state;     // enum thread_state, of `thread`
	uint8_t wait_kind; // enum wait_kind, worked out
};

typedef VECTOR(struct slice) slice_list;

// All of an interval, as its own thread's time. The path and the kind of wait are left to be filled in.
static inline struct slice slice_of_interval(const struct interval *interval)
{
	return (struct slice){.start_ns = interval->start_ns,
			      .end_ns = interval->end_ns,
			      .weight = interval->weight,
			      .interval = interval,
			      .thread = interval->thread,
			      .waiter = interval->thread,
			      .name = interval->name,
			      .stack = interval->stack,
			      .count = interval->count,
			      .state = interval->state};
}
