// Cuts a live session into segments, and has a worker name each and pass it to a consumer.
// The thread that drains the kernel's buffers calls all of this, and waits only in segmenter_finish().
#pragma once

#include "session/session.h"

struct segmenter_options {
	uint64_t length_ns; // 0 for one segment.
	struct segment_consumer consumer;
	bool are_files; // The user sees where each ends, so one that is late gets a note.
	struct read_options read;
	struct progress progress;
};

// Begins the first segment.
struct segmenter *segmenter_start(const struct segmenter_options *options, struct error *err);
void segmenter_free(struct segmenter *segmenter);
DEFINE_AUTO(segmenter)

// For the session to start with.
struct profile_sink segmenter_sink(const struct segmenter *segmenter);
// Call it after each round. It flushes and cuts when they are due. While the worker is full, the segment goes
// on instead.
bool segmenter_update(struct segmenter *segmenter, struct session *session, struct error *err);
// Has one more cut made as soon as the recording reaches that time.
void segmenter_cut_at(struct segmenter *segmenter, uint64_t time_ns);
// After the session has finished: returns when the consumer has had every segment.
void segmenter_finish(struct segmenter *segmenter, struct session *session);
