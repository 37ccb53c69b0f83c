// Finds the pieces of a full hardware trace in a perf.data, and reads each stream of them in order.
#pragma once

#include "base/id_map.h"
#include "perfabi/attr.h"
#include "pt/trace_steps.h"

// Set the first four, and zero the rest.
struct trace_index {
	int fd;
	const struct perf_event_attr *attr; // The trace event's.
	bool per_cpu;
	bool is_snapshot; // Pieces do not follow one another.
	struct id_map streams;
};

// Stops quietly at a damaged record, which the file's reader reports.
void trace_index_scan(struct trace_index *index, uint64_t start_offset, uint64_t end_offset);
// A struct trace_supply's function, for a struct trace_index.
bool trace_index_refill(void *context, int32_t cpu_or_tid, struct step_queue *queue);
void trace_index_free(struct trace_index *index);
