// Cuts an input into records, and inflates those that are compressed.
#pragma once

#include <linux/perf_event.h>

#include "base/number.h"
#include "sources/perfdata/input.h"

enum {
	// Real records take several bytes each, however well they compress, as each has its own time.
	RECORDS_PER_COMPRESSED_BYTE_MAX = 2,
	// So even the largest, a copy of an unchanged stack, shrinks less than this.
	INFLATION_MAX = 8192,
};

struct record_stream {
	struct input input;
	struct error problem; // Why it ended early; an empty message if it did not.

	struct ZSTD_DCtx_s *inflater;
	struct cursor compressed, inflated;
	bool inflater_is_full; // It may have more to give without more input.
	VECTOR(uint8_t) compressed_copy;
	uint8_t *inflated_bytes;
	uint64_t compressed_bytes, inflated_records, inflated_total_bytes;
	uint64_t *aligned;
};

struct stream_record {
	const struct perf_event_header *header; // Whole, and aligned to 8 bytes.
	struct cursor payload;                  // What follows it without being counted in its size.
	bool lasts;                             // As long as the stream; otherwise until the next record.
};

// False at the end.
bool record_stream_next(struct record_stream *stream, struct stream_record *record);
void record_stream_free(struct record_stream *stream);

static inline struct cursor stream_record_body(const struct stream_record *record)
{
	return cursor_over(record->header + 1, saturating_sub(record->header->size, sizeof(*record->header)));
}
