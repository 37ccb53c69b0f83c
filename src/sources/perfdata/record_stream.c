// Cuts an input into records. Compressed records hold pieces of one zstd stream, cut anywhere.
#include "sources/perfdata/record_stream.h"

#include <errno.h>
#include <inttypes.h>
#include <zstd.h>

#include "base/number.h"
#include "sources/perfdata/format.h"

enum {
	RECORD_BYTES_MAX = 1 << 16,
	INFLATED_BYTES = 4 * RECORD_BYTES_MAX,
	FREE_RECORDS = 4096, // Before the limit on compression applies.
};

static struct perf_event_header header_at(const uint8_t *bytes)
{
	struct perf_event_header header;

	memcpy(&header, bytes, sizeof(header));
	return header;
}

static void give(struct record_stream *stream, const uint8_t *bytes, size_t size, bool lasts,
		 struct stream_record *record)
{
	if ((uintptr_t)bytes % sizeof(uint64_t)) {
		if (!stream->aligned)
			stream->aligned = allocate(1, RECORD_BYTES_MAX);
		bytes = memcpy(stream->aligned, bytes, size);
		lasts = false;
	}
	*record = (struct stream_record){.header = (const struct perf_event_header *)bytes, .lasts = lasts};
}

static bool stop(struct record_stream *stream, const char *reason)
{
	if (input_has_shrunk(&stream->input))
		reason = "it was cut short while dwell read it,";
	return fail(&stream->problem, "%s at byte %" PRIu64, reason, input_offset(&stream->input));
}

static bool stop_short(struct record_stream *stream)
{
	errno = stream->input.read_errno;
	if (errno)
		return fail_errno(&stream->problem, "reading failed at byte %" PRIu64,
				  input_offset(&stream->input));
	return stop(stream, "it ends inside the record");
}

static uint64_t payload_bytes(const uint8_t *bytes, struct perf_event_header header)
{
	struct cursor body = cursor_over(bytes + sizeof(header), header.size - sizeof(header));

	if (header.type == RECORD_AUXTRACE)
		return cursor_u64(&body);
	if (header.type == RECORD_TRACING_DATA)
		return cursor_u32(&body);
	if (header.type >= RECORD_FIRST_OF_SIMPLEPERF && header.type <= RECORD_LAST_OF_SIMPLEPERF)
		return (uint64_t)header.misc << 16;
	return 0;
}

// Each header says where the next is, so each would cost a cache miss. Most samples are as long as the last.
static void prefetch_headers(const uint8_t *bytes, size_t size)
{
	__builtin_prefetch(bytes + 2 * size);
	__builtin_prefetch(bytes + 4 * size);
}

static bool next_stored(struct record_stream *stream, struct stream_record *record)
{
	struct input *input = &stream->input;
	const uint8_t *bytes = input_peek(input, sizeof(struct perf_event_header));

	if (!bytes)
		return (cursor_left(&input->window) || input->read_errno) && stop_short(stream);

	struct perf_event_header header = header_at(bytes);

	if (header.size < sizeof(header))
		return stop(stream, "it is damaged");
	bytes = input_peek(input, header.size);

	uint64_t payload = bytes ? payload_bytes(bytes, header) : 0;

	if (payload)
		bytes = payload < SIZE_MAX / 2 ? input_peek(input, header.size + payload) : NULL;
	if (!bytes)
		return stop_short(stream);
	cursor_take(&input->window, header.size + payload);
	prefetch_headers(bytes, header.size);
	if (input_is_mapped(input))
		pager_advance(input->pager, input->window.position);
	give(stream, bytes, header.size, input_is_mapped(input), record);
	record->payload = cursor_over(bytes + header.size, payload);
	return true;
}

static void begin_compressed(struct record_stream *stream, const struct stream_record *record)
{
	struct cursor body = stream_record_body(record);

	if (!stream->inflater) {
		stream->inflater = ZSTD_createDCtx();
		stream->inflated_bytes = allocate(1, INFLATED_BYTES);
		stream->inflated = cursor_over(stream->inflated_bytes, 0);
	}
	if (record->header->type == RECORD_COMPRESSED2)
		body = cursor_slice(&body, cursor_u64(&body));
	if (body.failed || !stream->inflater) {
		stop(stream, "a compressed record is damaged");
		return;
	}
	// The record may lie in `aligned`, which the records that come out of it need.
	stream->compressed_copy.count = 0;
	vector_append(&stream->compressed_copy, body.bytes + body.position, cursor_left(&body));
	stream->compressed = cursor_over(stream->compressed_copy.items, stream->compressed_copy.count);
	stream->compressed_bytes += body.size;
}

static void inflate_more(struct record_stream *stream)
{
	size_t held = cursor_left(&stream->inflated);
	ZSTD_inBuffer in = {stream->compressed.bytes, stream->compressed.size, stream->compressed.position};
	ZSTD_outBuffer out = {stream->inflated_bytes, INFLATED_BYTES, held};

	memmove(stream->inflated_bytes, stream->inflated_bytes + stream->inflated.position, held);
	if (ZSTD_isError(ZSTD_decompressStream(stream->inflater, &out, &in)))
		stop(stream, "its compressed data is damaged");
	stream->inflated_total_bytes += out.pos - held;
	if (stream->inflated_total_bytes > INFLATED_BYTES + stream->compressed_bytes * INFLATION_MAX)
		stop(stream, "it inflates to more bytes than perf could have written");
	stream->compressed.position = in.pos;
	stream->inflated = cursor_over(stream->inflated_bytes, out.pos);
	stream->inflater_is_full = out.pos == out.size;
}

// False if no whole record has come out yet.
static bool next_inflated(struct record_stream *stream, struct stream_record *record)
{
	struct cursor in = stream->inflated;
	const uint8_t *bytes = cursor_take(&in, sizeof(struct perf_event_header));

	if (!bytes)
		return false;

	size_t size = header_at(bytes).size;

	if (size < sizeof(struct perf_event_header))
		return stop(stream, "its compressed data is damaged");
	if (size > cursor_left(&stream->inflated))
		return false;
	if (++stream->inflated_records >
	    FREE_RECORDS + stream->compressed_bytes * RECORDS_PER_COMPRESSED_BYTE_MAX)
		return stop(stream, "it inflates to more records than perf could have written");
	give(stream, cursor_take(&stream->inflated, size), size, false, record);
	return true;
}

bool record_stream_next(struct record_stream *stream, struct stream_record *record)
{
	while (!stream->problem.message[0]) {
		if (stream->inflater && next_inflated(stream, record))
			return true;
		if (stream->problem.message[0])
			break;
		if (cursor_left(&stream->compressed) || stream->inflater_is_full) {
			inflate_more(stream);
			continue;
		}
		if (!next_stored(stream, record))
			return cursor_left(&stream->inflated) &&
			       stop(stream, "it ends inside compressed data");
		if (record->header->type != RECORD_COMPRESSED && record->header->type != RECORD_COMPRESSED2)
			return true;
		begin_compressed(stream, record);
	}
	return false;
}

void record_stream_free(struct record_stream *stream)
{
	input_free(&stream->input);
	ZSTD_freeDCtx(stream->inflater);
	vector_free(&stream->compressed_copy);
	free(stream->inflated_bytes);
	free(stream->aligned);
}
