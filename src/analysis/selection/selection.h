// The weighted slices that a query picks from a profile. Every report and export reads these.
#pragma once

#include "analysis/requests/request_groups.h"
#include "analysis/selection/event_names.h"
#include "analysis/selection/query.h"
#include "analysis/selection/slice.h"
#include "analysis/waits/wait_kinds.h"
#include "base/arena.h"
#include "base/error.h"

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

// A compact reference to a slice. There may be millions, and most are simply the whole of an interval.
struct pick {
	uint32_t source; // An index into the profile's intervals, or past them into `made`.
	path_id path;
	uint8_t state, wait_kind;
};

struct selection {
	const struct profile *profile;
	const struct query *query;
	struct paths *paths;
	struct wait_kinds *wait_kinds;
	struct stack_filter *stack_filter;

	uint16_t counter;          // WALL_TIME, or the index of the counter whose periods are the weights.
	const char *event;         // "wall-time", or the counter's name.
	struct named_event summed; // That counter, and its like on a hybrid processor's other cores.
	bool in_ns;                // Weights are nanoseconds: wall time, cpu-clock or task-clock.
	uint64_t from_ns, to_ns;   // The range, on the recording's clock.

	VECTOR(struct pick) picks; // One for each slice: by thread, then by start.
	slice_list made;           // The slices that are cut from an interval, or charged to another thread.
	struct thread_total total;
	struct thread_total *threads; // One for each of the profile's threads.
	size_t *first_slice;          // The index of each thread's first slice, and then the count of all.

	request_list requests;       // Those that the filters allow and whose thread is known, by start.
	struct arena made_intervals; // For slices of requests that no interval of the profile has.
};

// Fails for an event that was not recorded, or a view that the recording cannot give. It may be empty.
// Both arguments must outlive the result. Views may add stacks to the profile's catalog.
struct selection *selection_new(const struct profile *profile, const struct query *query, struct error *err);
void selection_free(struct selection *selection);
DEFINE_AUTO(selection)
// Whether the query's filters allow the slow call.
bool selection_allows_syscall(const struct selection *selection, const struct slow_syscall *call);
// The `event` that such a selection would have, or NULL if it was not recorded.
const char *selection_event(const struct profile *profile, const struct query *query);
// Whether `part`, one of the profiles that were merged, has any samples of that event.
bool selection_draws_on(const struct profile *merged, const struct query *query, const struct profile *part);

static inline bool selection_has_counter(const struct selection *selection, uint16_t counter)
{
	return counter == selection->counter || event_has_counter(&selection->summed, counter);
}

// Always inlined, so that a loop loads only the members that it uses.
static inline __attribute__((always_inline)) struct slice selection_slice(const struct selection *selection,
									  size_t index)
{
	struct pick pick = selection->picks.items[index];
	size_t interval_count = selection->profile->intervals.count;
	struct slice slice = pick.source < interval_count
				     ? slice_of_interval(&selection->profile->intervals.items[pick.source])
				     : selection->made.items[pick.source - interval_count];

	slice.path = pick.path;
	slice.state = pick.state;
	slice.wait_kind = pick.wait_kind;
	return slice;
}

// `each` points at a copy of each slice in turn. `break` does not end the loop.
#define selection_for_each(each, selection)                                                                  \
	for (size_t index_ = 0; index_ < (selection)->picks.count; index_++)                                 \
		for (const struct slice copy_ = selection_slice(selection, index_), *each = &copy_; each;    \
		     each = NULL)

// Replaces the list's items with the thread's slices. False if it has none.
bool selection_slices_of(const struct selection *selection, uint32_t thread, slice_list *slices);
