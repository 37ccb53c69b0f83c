// Follows every thread through the events, and writes its time, samples and slow calls to a profile sink.
#pragma once

#include "timeline/time_attributor.h"

// Read afresh at each event, as a file's source learns these on the way.
struct timeline_rules {
	struct attributor_rules attributor;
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
// Ends a segment at `time_ns`. Then timeline_resume() begins the next, with the threads that are alive.
void timeline_cut(struct timeline *timeline, uint64_t time_ns);
// Between the two: moves every ID that the timeline holds to another catalog.
void timeline_remap(struct timeline *timeline, struct catalog_remap *remap);
void timeline_resume(struct timeline *timeline);
// Closes every thread that is still alive.
void timeline_finish(struct timeline *timeline, uint64_t time_ns);
