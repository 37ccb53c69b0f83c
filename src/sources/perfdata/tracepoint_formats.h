// The names and layouts of the tracepoints in a perf.data.
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "base/id_map.h"

enum { TRACEPOINT_FORMATS_MAX = 1 << 16 };

// The fields that scheduler tracepoints are read by.
enum tracepoint_field {
	FIELD_FLAGS,
	FIELD_CURRENT_TID,
	FIELD_PREVIOUS_STATE,
	FIELD_NEXT_TID,
	FIELD_WOKEN_TID,
	FIELD_COUNT,
};

struct tracepoint_format {
	const char *name; // As "sched:sched_switch".
	struct {
		uint16_t offset, size; // A size of 0 where it lacks the field.
	} fields[FIELD_COUNT];
};

// A zeroed one is empty.
struct tracepoint_formats {
	struct id_map by_id;
	struct arena arena;
};

// Adds what can be read of perf's tracing data.
void tracepoint_formats_read(struct tracepoint_formats *formats, struct cursor in);
void tracepoint_formats_free(struct tracepoint_formats *formats);

// False if the format or the sample's raw data lacks the field.
bool tracepoint_format_value(const struct tracepoint_format *format, enum tracepoint_field field,
			     struct cursor raw, uint64_t *value);
