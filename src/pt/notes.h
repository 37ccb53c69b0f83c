// Counts what a trace could not give, and tells the user.
#pragma once

#include "pt/flow.h"

enum { LISTED_ERRORS_MAX = 100 };

struct trace_notes {
	struct event_sink sink;
	uint64_t time_ns; // Of the last event delivered.
	bool lists_errors;

	uint64_t samples, cut_samples; // Of those that have no other source for a stack.
	uint64_t gaps[GAP_CAUSE_COUNT], listed;
};

// A struct gap_sink's function, for a struct trace_notes.
void trace_notes_add_gap(void *context, const struct gap *gap);
void trace_notes_finish(const struct trace_notes *notes, struct missing_code missing);
