// The latest segments of a run, kept in memory for the flight recorder and `dwell top`.
#pragma once

#include "model/profile.h"

// A zeroed one is empty.
struct segment_window {
	VECTOR(struct profile *) segments; // Oldest first.
};

void segment_window_free(struct segment_window *window);

// Takes over the next segment.
void segment_window_add(struct segment_window *window, struct profile *segment);
// Frees those that ended by then, but never the newest.
void segment_window_drop_before(struct segment_window *window, uint64_t time_ns);
// Where the newest ends, or 0.
uint64_t segment_window_end_ns(const struct segment_window *window);
// One new profile of those that reach past `from_ns`, and at least of the newest. There must be one.
struct profile *segment_window_join(const struct segment_window *window, uint64_t from_ns);

// How long segments should be for a window of this length.
uint64_t segment_length_for_window(uint64_t window_ns);
