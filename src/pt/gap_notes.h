// Counts a trace's gaps and the samples that they cut short, and reports them in notes.
#pragma once

#include "pt/control_flow.h"

enum { LISTED_ERRORS_MAX = 100 }; // For --itrace=e, where each error is a note in the report.

struct trace_notes {
	struct event_sink sink;
	uint64_t time_ns; // Of the last event delivered.
	bool lists_errors, is_live;

	uint64_t samples, cut_samples; // Of those that have no other source for a stack.
	uint64_t gaps[GAP_CAUSE_COUNT], listed;
};

// A struct gap_sink's function, for a struct trace_notes.
void trace_notes_add_gap(void *context, const struct gap *gap);
void trace_notes_finish(const struct trace_notes *notes, struct missing_code missing);
