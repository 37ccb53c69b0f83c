// The weighted slices that a query picks from a profile. Every report and export reads these.
#pragma once

#include "analysis/paths.h"
#include "analysis/query.h"
#include "base/error.h"

// Some of one thread's time with one stack, or one sample of a counter.
// As with spans, the weight lies somewhere within the interval, and fills it only if exact.
struct slice {
	uint64_t start_ns, end_ns; // On the recording's clock, cut to the range.
	uint64_t weight;           // Never 0. Prorated where the span was cut.
	const struct span *span;   // What it was cut from, for its CPU, flags, call, lock and waker.
	uint32_t thread;           // Whose stack this is: an index into the profile's threads.
	uint32_t waiter;           // Whose time it is. Differs from `thread` only outside the wall view.
	string_id name;            // The name of `thread` at the time.
	stack_id stack;
	path_id path;
	uint32_t count;    // Of samples while running, otherwise of waits.
	uint8_t state;     // enum thread_state, of `thread`
	uint8_t wait_kind; // enum wait_kind, worked out
};

struct thread_total {
	uint64_t weight;
	uint64_t state_weight[STATE_COUNT];
};

struct selection {
	const struct profile *profile;
	const struct query *query;
	struct paths *paths;

	uint16_t counter;        // WALL_TIME, or the index of the counter whose periods are the weights.
	const char *event;       // "wall-time", or the counter's name.
	bool in_ns;              // Weights are nanoseconds: wall time, cpu-clock or task-clock.
	uint64_t from_ns, to_ns; // The range, on the recording's clock.

	VECTOR(struct slice) slices; // By thread, then by start.
	struct thread_total total;
	struct thread_total *threads; // One for each of the profile's threads.
};

// Fails for an event that was not recorded, or a view that the recording cannot give. It may be empty.
// Both arguments must outlive the result. Views may add stacks to the profile's catalog.
struct selection *selection_new(const struct profile *profile, const struct query *query, struct error *err);
void selection_free(struct selection *selection);
DEFINE_AUTO(selection)
