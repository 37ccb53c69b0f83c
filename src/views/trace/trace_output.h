// Writes slow system calls, one by one or summed up, as text or JSON.
#pragma once

#include "analysis/summary/syscall_summary.h"
#include "views/stack_frames.h"

struct trace_output {
	FILE *out;
	struct palette colour;
	bool json;
	const struct profile *profile; // For its threads, strings and start.
	struct paths *paths;
};

// The call's stack must have been named.
void trace_write_syscall(const struct trace_output *output, const struct slow_syscall *call);

// The most time first. Nothing can be added afterwards.
void trace_summary_write(struct syscall_summary *summary, const struct trace_output *output);
