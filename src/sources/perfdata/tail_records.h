// Finds the threads and mappings that perf describes after its samples, as with --overwrite and
// --tail-synthesize, and works out from when each holds.
#pragma once

#include "sources/perfdata/file_description.h"
#include "sources/perfdata/record_queue.h"

// Whether it is a fork, name or mapping that perf made up from /proc, and so has no time.
bool is_synthesized(const struct file_event *event, const struct perf_event_header *header);

// Reads a mapped input's records from `offset`. Queues a copy of each synthesized one that follows a sample,
// for the earliest time at which it is known to hold. The input stays where it was.
void tail_records_queue(const struct input *input, size_t offset, struct description *description,
			struct queue *queue);
