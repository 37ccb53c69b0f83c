// Holds records back until they can be delivered in time order. Those of a mapped file are not copied.
#pragma once

#include "sources/perfdata/record_stream.h"

// Past either of these, the older half is delivered, whether or not something older is still to come.
enum {
	QUEUE_RECORDS_MAX = 1 << 19,
	QUEUE_COPIED_BYTES_MAX = 48 << 20,
};

struct queued_record {
	uint64_t time_ns;
	const struct perf_event_header *header;
	struct queue_block *block; // NULL unless it is a copy.
	uint32_t event, stream;
};

// A zeroed one is empty, but needs `deliver`.
struct queue {
	void (*deliver)(void *context, const struct queued_record *record);
	void *context;
	uint64_t delivered_ns; // The latest time so far.
	uint64_t late_records; // Delivered after that had passed theirs.

	VECTOR(struct queued_record) records, scratch;
	struct queue_block *filling, *spares;
	size_t copied_bytes;
};

// Records with equal times keep their order.
void queue_add(struct queue *queue, struct queued_record record, bool needs_copy);
// Delivers up to and including that time.
void queue_release(struct queue *queue, uint64_t until_ns);
void queue_free(struct queue *queue);
