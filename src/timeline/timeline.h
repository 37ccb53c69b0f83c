// Follows every thread through the events, and writes its time, samples and slow calls to a profile sink.
#pragma once

#include "timeline/ledger.h"

// Read afresh at each event, as a file's source learns these on the way.
struct timeline_rules {
	struct ledger_rules ledger;
	bool has_wall_time;
	bool sums;              // See model/event.h.
	bool sums_end_at_a_cut; // Short waits from before a rotation are not reported after it.
};

struct timeline_options {
	const struct timeline_rules *rules;
	struct catalog *catalog;
	struct profile_sink sink;
	// The frame that names a futex word. May be NULL.
	frame_id (*find_lock)(void *context, int32_t pid, uint64_t runtime_address);
	void *context;
};

struct timeline *timeline_new(const struct timeline_options *options);
void timeline_free(struct timeline *timeline);
DEFINE_AUTO(timeline)

// `stack` is the event's, interned: only the kernel side if the event's stack has a cookie, 0 if it has none.
// An EVENT_WAKE whose kind is WAKER_THREAD becomes WAKER_OUTSIDER if that thread is not recorded.
void timeline_feed(struct timeline *timeline, const struct event *event, stack_id stack);
// How many threads it holds, each of which an EVENT_LOSS visits.
size_t timeline_thread_count(const struct timeline *timeline);
// Writes what is held back for merging, and open waits up to `time_ns`.
void timeline_checkpoint(struct timeline *timeline, uint64_t time_ns);
// Ends the sink's recording at `time_ns`, and carries on in `next` with the threads that are alive.
// `between` runs after the last call of the one and before the first of the other, and returns `next`.
void timeline_rotate(struct timeline *timeline, uint64_t time_ns,
		     struct profile_sink (*between)(void *context), void *context);
// For `between`: moves every ID that the timeline holds to another catalog.
void timeline_transplant(struct timeline *timeline, struct transplant *transplant);
// Closes every thread that is still alive.
void timeline_finish(struct timeline *timeline, uint64_t time_ns);
