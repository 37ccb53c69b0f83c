// Names segments on a thread of its own, so that neither debug data nor a download holds up recording.
#pragma once

#include "base/progress.h"
#include "model/options.h"
#include "session/segment.h"

// `progress` is told only of what is left to do in segment_worker_finish().
struct segment_worker *segment_worker_start(const struct read_options *read, struct progress progress,
					    struct error *err);
// First does the work that is queued.
void segment_worker_free(struct segment_worker *worker);

bool segment_worker_is_full(struct segment_worker *worker);
// Takes over the segment, names it, and gives it to the output's `finish`. Waits while the worker is full.
void segment_worker_add(struct segment_worker *worker, struct profile_segment segment,
			struct segment_output output);
// Waits for the queue, and then does the same for the last segment on this thread.
void segment_worker_finish(struct segment_worker *worker, struct profile_segment last,
			   struct segment_output output);
