// Ties each wait to the wake-up that ended it, for as long as that is cheap.
//
// A wake-up is seen in the waker. So the recorded threads' own events give those that they cause, with their
// stacks, and one event on each CPU gives the rest: from interrupts, outsiders and threads that are exiting.
#pragma once

#include "perfabi/sample_stack.h"
#include "sources/perf/event_fds.h"
#include "sources/perf/thread_table.h"

struct wakes {
	const struct plan *plan;
	struct event_fds *event_fds;
	struct thread_table *threads;
	struct event_sink sink;

	bool hears_inner;                      // PLAN_WAKES is open.
	uint64_t inner_records, outer_records; // How many more lately than the allowed rates give.
	uint64_t outer_resumes_ns;             // Not 0: PLAN_OUTER_WAKES is paused until then.
};

// `event` and `stack` are the record's translation.
void wakes_take(struct wakes *wakes, const struct planned_event *planned, const struct perf_record *record,
		struct event *event, struct sample_stack *stack);
void wakes_count(struct wakes *wakes, enum ring_kind ring_kind, uint64_t records);
// Call every round. Stops or pauses an event that costs too much.
void wakes_keep_to_budget(struct wakes *wakes, uint64_t now_ns, uint64_t elapsed_ns);
