// Reads all rings as one sequence in time order, with each overflow at its place in that order.
#include "sources/perf/ring_merge.h"

#include "base/number.h"

// A ring with less room than its last record and this much more may have dropped one. Records
// without a stack are smaller than that.
enum { FULL_MARGIN_BYTES = 128 };

struct reader {
	enum ring_kind ring_kind;
	size_t index;      // Among the ring kind's rings.
	struct ring *ring; // Valid during one drain.

	const struct perf_event_header *header; // The next record, and what it holds.
	const struct planned_event *planned;
	struct perf_record record;

	uint64_t last_ns; // Of the record before it.
	size_t last_bytes;
	uint64_t seen_full_ns; // Not 0: records may be missing after those that are in the ring.
	bool gap_is_told; // Already, from a full ring. The kernel's own word comes only with its next record.
};

struct merge {
	struct event_fds *event_fds;
	struct merge_output output;
	uint64_t start_ns, until_ns;
	VECTOR(struct reader) readers;
	size_t reader_counts[RING_KIND_COUNT];
	VECTOR(struct reader *) queue; // Those with a record to give, the latest first.
};

struct merge *merge_new(struct event_fds *event_fds, uint64_t start_ns, struct merge_output output)
{
	struct merge *merge = NEW(struct merge);

	*merge = (struct merge){.event_fds = event_fds, .output = output, .start_ns = start_ns};
	return merge;
}

void merge_free(struct merge *merge)
{
	if (!merge)
		return;
	vector_free(&merge->readers);
	vector_free(&merge->queue);
	free(merge);
}

static void add_new_readers(struct merge *merge)
{
	for (enum ring_kind ring_kind = 0; ring_kind < RING_KIND_COUNT; ring_kind++) {
		while (merge->reader_counts[ring_kind] <
		       event_fds_rings(merge->event_fds, ring_kind)->all.count)
			vector_push(&merge->readers,
				    (struct reader){.ring_kind = ring_kind,
						    .index = merge->reader_counts[ring_kind]++});
	}
}

static void release(struct reader *reader)
{
	if (ring_release(reader->ring) < reader->last_bytes + FULL_MARGIN_BYTES)
		reader->seen_full_ns = monotonic_ns();
}

static void tell_gap(struct merge *merge, struct reader *reader, uint64_t records, uint64_t until_ns)
{
	struct overflow overflow = {
		.ring_kind = reader->ring_kind, .cpu = reader->ring->cpu, .records = records};

	// What comes before a ring's first record was lost while it was paused.
	if (!reader->last_ns)
		return;
	if (!reader->gap_is_told) {
		overflow.since_ns = MAX(reader->last_ns, merge->start_ns);
		overflow.until_ns = until_ns;
	}
	reader->gap_is_told = true;
	reader->seen_full_ns = 0;
	merge->output.overflow(merge->output.context, &overflow);
}

static bool decode(const struct merge *merge, struct reader *reader)
{
	static const struct perf_event_attr any = {.sample_type = PERF_SAMPLE_IDENTIFIER,
						   .sample_id_all = true};
	uint64_t id = perf_record_id(&any, reader->header);

	if (!reader->planned || id != reader->record.id)
		reader->planned = event_fds_find(merge->event_fds, id);
	return reader->planned && perf_record_decode(&reader->planned->attr, reader->header, &reader->record);
}

// Finds the reader's next record, and returns whether it is due.
static bool look_ahead(struct merge *merge, struct reader *reader)
{
	for (; (reader->header = ring_peek(reader->ring)); ring_skip(reader->ring, reader->header)) {
		struct perf_record *record = &reader->record;

		if (!decode(merge, reader))
			continue;
		if (record->type != PERF_RECORD_LOST) {
			record->cpu = reader->ring->cpu;
			return record->time_ns <= merge->until_ns;
		}
		cursor_u64(&record->body); // The event's ID.
		tell_gap(merge, reader, cursor_u64(&record->body), record->time_ns);
	}
	return false;
}

static void enqueue_or_rest(struct merge *merge, struct reader *reader)
{
	if (!look_ahead(merge, reader)) {
		release(reader);
		if (reader->seen_full_ns && !reader->header)
			tell_gap(merge, reader, 0, reader->seen_full_ns);
		return;
	}

	struct reader **queue = merge->queue.items;
	size_t position = merge->queue.count++;

	for (; position && queue[position - 1]->record.time_ns < reader->record.time_ns; position--)
		queue[position] = queue[position - 1];
	queue[position] = reader;
}

static void give_record(struct merge *merge, struct reader *reader)
{
	struct ring *ring = reader->ring;
	size_t eighth = ring->size / 8;

	if (reader->record.time_ns >= merge->start_ns)
		merge->output.record(merge->output.context, reader->planned, &reader->record);
	reader->last_ns = reader->record.time_ns;
	reader->last_bytes = reader->header->size;
	reader->gap_is_told = false;

	// Room goes back to the kernel by eighths of the ring, so that a long drain does not make it
	// overflow.
	bool ends_eighth = (ring->tail & (eighth - 1)) + reader->header->size >= eighth;

	ring_skip(ring, reader->header);
	if (ends_eighth)
		release(reader);
}

void merge_drain(struct merge *merge, uint64_t until_ns)
{
	merge->until_ns = until_ns;
	add_new_readers(merge);
	vector_reserve(&merge->queue, merge->readers.count);
	vector_for_each (reader, &merge->readers) {
		reader->ring =
			&event_fds_rings(merge->event_fds, reader->ring_kind)->all.items[reader->index];
		enqueue_or_rest(merge, reader);
	}
	while (merge->queue.count) {
		struct reader *reader = merge->queue.items[--merge->queue.count];

		give_record(merge, reader);
		enqueue_or_rest(merge, reader);
	}
}
