// Stitches the windows of one trace that successive samples carry, where they overlap.
#pragma once

#include "pt/steps.h"

enum {
	OVERLAP_MIN_BYTES = 32 // Shorter runs recur by chance, as of MTC packets.
};

// The last window. A zeroed one is empty.
struct window {
	VECTOR(uint8_t) bytes;
};

// Queues what is new in `bytes`, after a gap unless they overlap the last window. Returns true if they do in
// several ways, as in a loop whose trace has no times: then whole laps of it may have been left out.
bool window_feed(struct window *last, struct step_queue *queue, const uint8_t *bytes, size_t size);
