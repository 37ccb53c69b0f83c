// One thread's part of the timeline: its switches, its ledger and its joiner, wired together.
#pragma once

#include "timeline/switches.h"
#include "timeline/timeline.h"

struct track {
	const struct timeline_options *options;
	struct thread thread;
	uint32_t index;
	bool ended;

	struct switches switches;
	struct ledger ledger;
	struct joiner joiner;
	struct place last_reading;

	// Since the last rotation, if there has been one.
	uint64_t rotated_ns, written_ns, last_written_ns;
};

// `options` must outlive the track. The caller announces it.
struct track *track_new(const struct timeline_options *options, const struct thread *thread,
			enum thread_state state, bool began_earlier);
void track_free(struct track *track);
void track_announce(const struct track *track);

void track_rename(struct track *track, string_id name);
// Takes any event about this thread but those that begin, rename, wake or end it.
void track_feed(struct track *track, const struct event *event, stack_id stack);
void track_wake(struct track *track, const struct waker *waker);
void track_checkpoint(struct track *track, uint64_t time_ns);
// Announces the thread's part of the recording that ends at `time_ns`, and begins the next part.
void track_cut(struct track *track, uint64_t time_ns);
void track_transplant(struct track *track, struct transplant *transplant);
void track_end(struct track *track, uint64_t time_ns);
