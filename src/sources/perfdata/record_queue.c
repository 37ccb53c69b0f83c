// Sorts records by merging the runs that they arrive in, one for each buffer that perf drained.
#include "sources/perfdata/record_queue.h"

#include "base/cleanup.h"
#include "base/number.h"

enum {
	BLOCK_BYTES = 256 << 10,
	CACHE_LINE_BYTES = 64,
	PREFETCHED_BYTES = 2304, // A sample's fields, its registers and its innermost frames.
};

struct queue_block {
	struct queue_block *next_spare;
	size_t used, holders;
	uint8_t bytes[BLOCK_BYTES];
};

static void let_go(struct queue *queue, struct queue_block *block)
{
	if (!block || --block->holders)
		return;
	block->next_spare = queue->spares;
	queue->spares = block;
	queue->copied_bytes -= BLOCK_BYTES;
}

// The queue itself holds the block that it is filling.
static void start_block(struct queue *queue)
{
	let_go(queue, queue->filling);
	if (queue->spares)
		queue->filling = TAKE_AS(queue->spares, queue->spares->next_spare);
	else
		queue->filling = reallocate(NULL, 1, sizeof(struct queue_block));
	queue->filling->used = 0;
	queue->filling->holders = 1;
	queue->copied_bytes += BLOCK_BYTES;
}

static void copy_record(struct queue *queue, struct queued_record *record)
{
	size_t size = record->header->size;

	if (!queue->filling || queue->filling->used + size > BLOCK_BYTES)
		start_block(queue);
	record->block = queue->filling;
	record->header = memcpy(record->block->bytes + record->block->used, record->header, size);
	record->block->used += roundup(size, sizeof(uint64_t));
	record->block->holders++;
}

static size_t run_end(const struct queued_record *records, size_t start, size_t count)
{
	size_t end = MIN(start + 1, count);

	while (end < count && records[end - 1].time_ns <= records[end].time_ns)
		end++;
	return end;
}

// Merges each two neighbouring runs.
static void merge_runs(const struct queued_record *from, struct queued_record *to, size_t count)
{
	for (size_t left = 0; left < count;) {
		size_t middle = run_end(from, left, count), end = run_end(from, middle, count),
		       right = middle;

		while (left < middle || right < end) {
			bool from_left =
				right == end || (left < middle && from[left].time_ns <= from[right].time_ns);

			*to++ = from[from_left ? left++ : right++];
		}
		left = end;
	}
}

static void sort(struct queue *queue)
{
	size_t count = queue->records.count;

	while (run_end(queue->records.items, 0, count) < count) {
		vector_reserve(&queue->scratch, count);
		merge_runs(queue->records.items, queue->scratch.items, count);
		queue->scratch.count = count;

		__typeof__(queue->records) merged = queue->scratch;

		queue->scratch = queue->records;
		queue->records = merged;
	}
}

// Each record is read once, so it should not push the tables out of the cache.
static void prefetch(const struct queued_record *record)
{
	for (size_t offset = 0; offset < PREFETCHED_BYTES; offset += CACHE_LINE_BYTES)
		__builtin_prefetch((const char *)record->header + offset, 0, 0);
}

static void deliver_first(struct queue *queue, size_t count)
{
	struct queued_record *records = queue->records.items;

	if (!count)
		return;
	for (size_t i = 0; i < count; i++) {
		if (i + 1 < queue->records.count)
			prefetch(&records[i + 1]);
		queue->late_records += records[i].time_ns < queue->delivered_ns;
		queue->delivered_ns = MAX(queue->delivered_ns, records[i].time_ns);
		queue->deliver(queue->context, &records[i]);
		let_go(queue, records[i].block);
	}
	queue->records.count -= count;
	memmove(records, records + count, queue->records.count * sizeof(*records));
}

void queue_add(struct queue *queue, struct queued_record record, bool needs_copy)
{
	if (needs_copy)
		copy_record(queue, &record);
	vector_push(&queue->records, record);
	while (queue->records.count >= QUEUE_RECORDS_MAX || queue->copied_bytes > QUEUE_COPIED_BYTES_MAX) {
		sort(queue);
		deliver_first(queue, (queue->records.count + 1) / 2);
	}
}

void queue_release(struct queue *queue, uint64_t until_ns)
{
	size_t count = 0;

	sort(queue);
	while (count < queue->records.count && queue->records.items[count].time_ns <= until_ns)
		count++;
	deliver_first(queue, count);
}

void queue_free(struct queue *queue)
{
	vector_for_each (record, &queue->records)
		let_go(queue, record->block);
	let_go(queue, queue->filling);
	while (queue->spares)
		free(TAKE_AS(queue->spares, queue->spares->next_spare));
	vector_free(&queue->records);
	vector_free(&queue->scratch);
}
