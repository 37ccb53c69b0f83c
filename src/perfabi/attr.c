// perf_event_attr of any size, and flags that the headers may not name.
#include "perfabi/attr.h"

#include <string.h>

#include "base/number.h"

// The flags are bit fields, so their word has no name of its own.
#define FLAGS_OFFSET (offsetof(struct perf_event_attr, read_format) + sizeof(uint64_t))

void attr_set_flag(struct perf_event_attr *attr, enum attr_flag flag, bool value)
{
	uint8_t *byte = (uint8_t *)attr + FLAGS_OFFSET + flag / 8;

	*byte = (*byte & ~(1U << flag % 8)) | (unsigned)value << flag % 8;
}

struct perf_event_attr attr_from_bytes(const void *bytes, size_t size)
{
	struct perf_event_attr attr = {0};

	memcpy(&attr, bytes, MIN(size, sizeof(attr)));
	return attr;
}

size_t attr_sample_id_bytes(const struct perf_event_attr *attr)
{
	const uint64_t fields = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
				PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;

	return attr->sample_id_all ? sizeof(uint64_t) * __builtin_popcountll(attr->sample_type & fields) : 0;
}
