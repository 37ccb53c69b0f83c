// Finds the pieces of a full hardware trace in a perf.data, and reads each stream of them in order.
#include "sources/perfdata/auxtrace_index.h"

#include "base/number.h"
#include "perfabi/record.h"
#include "sources/perfdata/format.h"

enum {
	PIECE_ALIGNMENT = 8,
	SCAN_BYTES = 1 << 16,
	SCANNED_RECORD_BYTES_MAX = 256, // Those that matter here are shorter.
};

struct piece {
	uint64_t file_offset, size;
	uint64_t trace_offset;
};

struct piece_stream {
	VECTOR(struct piece) pieces;
	VECTOR(uint64_t) losses; // The trace offsets at which the kernel's buffer was full.
	size_t next_piece, next_loss;
	uint64_t bytes_read; // Of the next piece.
};

static struct piece_stream *stream_of(struct trace_index *index, int32_t cpu, int32_t tid)
{
	int32_t key = index->per_cpu ? cpu : tid;
	struct piece_stream *stream = id_map_find(&index->streams, key);

	if (!stream) {
		stream = NEW(struct piece_stream);
		id_map_put(&index->streams, key, stream);
	}
	return stream;
}

void trace_index_free(struct trace_index *index)
{
	id_map_for_each (entry, &index->streams) {
		struct piece_stream *stream = entry->pointer;

		vector_free(&stream->pieces);
		vector_free(&stream->losses);
		free(stream);
	}
	id_map_free(&index->streams);
}

// Returns the size of the bytes that follow the record.
static uint64_t add_piece(struct trace_index *index, struct cursor in, uint64_t file_offset,
			  uint64_t end_offset)
{
	uint64_t size = cursor_u64(&in), trace_offset = cursor_u64(&in);

	cursor_take(&in, sizeof(uint64_t) + sizeof(uint32_t)); // The reference and the buffer's number.

	int32_t tid = (int32_t)cursor_u32(&in), cpu = (int32_t)cursor_u32(&in);
	struct piece_stream *stream = stream_of(index, cpu, tid);
	struct piece *last = stream->pieces.count ? &stream->pieces.items[stream->pieces.count - 1] : NULL;

	size = MIN(size, end_offset - file_offset);
	// perf pads each piece, even in the middle of a packet.
	if (last && last->trace_offset + last->size - trace_offset < MIN(PIECE_ALIGNMENT, last->size))
		last->size = trace_offset - last->trace_offset;
	if (size)
		vector_push(&stream->pieces, (struct piece){file_offset, size, trace_offset});
	return size;
}

static void add_loss(struct trace_index *index, const struct perf_event_header *header)
{
	struct perf_record record;

	if (!perf_record_decode(index->attr, header, &record))
		return;

	uint64_t trace_offset = cursor_u64(&record.body), size = cursor_u64(&record.body);

	if (cursor_u64(&record.body) & (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL)) {
		struct piece_stream *stream = stream_of(index, record.cpu, record.tid);

		vector_push(&stream->losses, trace_offset + size);
	}
}

// Returns how many bytes follow the record that its header does not count.
static uint64_t scan_record(struct trace_index *index, struct cursor bytes, uint64_t next_offset,
			    uint64_t end_offset)
{
	union {
		struct perf_event_header header;
		uint64_t words[SCANNED_RECORD_BYTES_MAX / sizeof(uint64_t)];
	} record;

	if (bytes.failed || bytes.size > sizeof(record))
		return 0;
	memcpy(&record, bytes.bytes, bytes.size);
	cursor_take(&bytes, sizeof(record.header));
	if (record.header.type == PERF_RECORD_AUX)
		add_loss(index, &record.header);
	if (record.header.type == RECORD_TRACING_DATA)
		return cursor_u32(&bytes);
	return record.header.type == RECORD_AUXTRACE ? add_piece(index, bytes, next_offset, end_offset) : 0;
}

void trace_index_scan(struct trace_index *index, uint64_t start_offset, uint64_t end_offset)
{
	AUTO_FREE uint8_t *buffer = allocate(SCAN_BYTES, 1);
	uint64_t buffer_offset = 0, buffer_end = 0;

	for (uint64_t offset = start_offset; offset < end_offset;) {
		if (offset + SCANNED_RECORD_BYTES_MAX > buffer_end) {
			ssize_t size = pread(index->fd, buffer, SCAN_BYTES, (off_t)offset);

			buffer_offset = offset;
			buffer_end = offset + MAX(size, 0);
		}

		struct cursor in = cursor_over(buffer + (offset - buffer_offset), buffer_end - offset),
			      peek = in;
		struct perf_event_header header;

		cursor_read(&peek, &header, sizeof(header));
		if (header.size < sizeof(header) || header.size > end_offset - offset)
			return;
		offset += header.size;
		offset += scan_record(index, cursor_slice(&in, header.size), offset, end_offset);
	}
}

#if HAVE_PT

// Moves on from a piece that has been read. Returns whether the trace has a gap after it.
static bool finish_piece(const struct trace_index *index, struct piece_stream *stream)
{
	const struct piece *piece = &stream->pieces.items[stream->next_piece++];

	stream->bytes_read = 0;
	return stream->next_piece < stream->pieces.count &&
	       (index->is_snapshot || piece[1].trace_offset > piece->trace_offset + piece->size);
}

bool trace_index_refill(void *context, int32_t cpu_or_tid, struct step_queue *queue)
{
	const struct trace_index *index = context;
	struct piece_stream *stream = id_map_find(&index->streams, cpu_or_tid);
	uint8_t bytes[STEP_FEED_BYTES];

	if (!stream || stream->next_piece == stream->pieces.count)
		return false;

	const struct piece *piece = &stream->pieces.items[stream->next_piece];
	uint64_t until_loss = UINT64_MAX;

	if (stream->next_loss < stream->losses.count)
		until_loss = saturating_sub(stream->losses.items[stream->next_loss],
					    piece->trace_offset + stream->bytes_read);

	size_t size = MIN(MIN(sizeof(bytes), until_loss), piece->size - stream->bytes_read);

	if (pread(index->fd, bytes, size, (off_t)(piece->file_offset + stream->bytes_read)) != (ssize_t)size)
		return false;
	step_queue_feed(queue, bytes, size);
	stream->bytes_read += size;
	stream->next_loss += size == until_loss;

	bool skips = stream->bytes_read == piece->size && finish_piece(index, stream);

	if (skips || size == until_loss)
		step_queue_add_gap(queue, GAP_LOST_DATA);
	return true;
}

#else

bool trace_index_refill(void *context __attribute__((unused)), int32_t cpu_or_tid __attribute__((unused)),
			struct step_queue *queue __attribute__((unused)))
{
	return false;
}

#endif
