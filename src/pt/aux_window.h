// With --aux-sample, each sample carries a window: the last few kilobytes of the trace. Where successive
// windows overlap, this joins them into one trace.
#pragma once

#include "pt/trace_steps.h"

enum {
	// Shorter matches occur by chance, for example among the repetitive MTC timing packets.
	OVERLAP_MIN_BYTES = 32
};

// The last window. A zeroed one is empty.
struct aux_window {
	VECTOR(uint8_t) bytes;
};

// Queues the part of `bytes` that the last window did not have, or a gap and then all of them if the two do
// not overlap. Returns true if they overlap in several ways, as in a loop without timestamps: whole
// iterations of that loop may then be missing.
bool aux_window_feed(struct aux_window *last, struct step_queue *queue, const uint8_t *bytes, size_t size);
