// Ties each wait to the wake-up that ended it, for as long as that is cheap.
//
// A wake-up is seen in the waker. So the recorded threads' own events give those that they cause, with their
// stacks, and one event on each CPU gives the rest: from interrupts, outsiders and threads that are exiting.
#pragma once

#include "perfabi/sample_stack.h"
#include "sources/perf/roster.h"
#include "sources/perf/taps.h"

struct wakes {
	const struct plan *plan;
	struct taps *taps;
	struct roster *roster;
	struct event_sink sink;

	bool hears_inner;                      // STREAM_WAKES is open.
	uint64_t inner_records, outer_records; // Beyond what the budget has paid for.
	uint64_t outer_resumes_ns;             // Not 0: STREAM_OUTER_WAKES is paused until then.
};

// `event` and `stack` are the record's translation.
void wakes_take(struct wakes *wakes, const struct stream *stream, const struct perf_record *record,
		struct event *event, struct sample_stack *stack);
void wakes_count(struct wakes *wakes, enum lane lane, uint64_t records);
// Call every round. Stops or pauses a stream that costs too much.
void wakes_keep_to_budget(struct wakes *wakes, uint64_t now_ns, uint64_t elapsed_ns);
