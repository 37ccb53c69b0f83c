// Writes slow system calls, one by one or summed up, as text or JSON.
#pragma once

#include "cli/stacks_frames.h"
#include "model/profile.h"

struct trace_output {
	FILE *out;
	struct palette colour;
	bool json;
	const struct profile *profile; // For its threads, strings and start.
	struct paths *paths;
};

// The call's stack must have been named.
void trace_write_call(const struct trace_output *output, const struct call *call);

// Counts and percentiles for each system call and each of its calling paths. A zeroed one is empty.
// Its size does not depend on the number of calls.
struct trace_summary {
	struct id_map index; // From a call's name and path to its place in `rows`, plus 1.
	VECTOR(struct summary_row) rows;
};

void trace_summary_add(struct trace_summary *summary, struct paths *paths, const struct call *call);
// The most time first. Nothing can be added afterwards.
void trace_summary_write(struct trace_summary *summary, const struct trace_output *output);
void trace_summary_free(struct trace_summary *summary);
DEFINE_AUTO_VALUE(trace_summary)
