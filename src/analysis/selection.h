// The weighted slices that a query picks from a profile. Every report and export reads these.
#pragma once

#include "analysis/query.h"
#include "analysis/slice.h"
#include "analysis/wait_kinds.h"
#include "base/error.h"

#define WALL_TIME_NAME "wall-time"

struct thread_total {
	uint64_t weight;
	uint64_t state_weight[STATE_COUNT];
};

static inline void thread_total_add(struct thread_total *sum, const struct thread_total *more)
{
	sum->weight += more->weight;
	for (int state = 0; state < STATE_COUNT; state++)
		sum->state_weight[state] += more->state_weight[state];
}

struct selection {
	const struct profile *profile;
	const struct query *query;
	struct paths *paths;
	struct wait_kinds *wait_kinds;

	uint16_t counter;        // WALL_TIME, or the index of the counter whose periods are the weights.
	const char *event;       // "wall-time", or the counter's name.
	bool in_ns;              // Weights are nanoseconds: wall time, cpu-clock or task-clock.
	uint64_t from_ns, to_ns; // The range, on the recording's clock.

	slice_list slices; // By thread, then by start.
	struct thread_total total;
	struct thread_total *threads; // One for each of the profile's threads.
};

// Fails for an event that was not recorded, or a view that the recording cannot give. It may be empty.
// Both arguments must outlive the result. Views may add stacks to the profile's catalog.
struct selection *selection_new(const struct profile *profile, const struct query *query, struct error *err);
void selection_free(struct selection *selection);
DEFINE_AUTO(selection)
