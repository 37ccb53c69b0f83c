// Counts and durations for each system call, and for each of its calling paths.
#pragma once

#include "analysis/selection/call_paths.h"
#include "analysis/summary/histogram.h"
#include "model/profile.h"

struct syscall_row {
	string_id syscall;
	stack_id stack; // One with this calling path; 0 in the row for all paths.
	uint64_t errors;
	struct histogram durations;
	uint64_t syscall_total_ns; // Of all paths, once sorted.
};

// A zeroed one is empty. Its size does not depend on the number of calls.
struct syscall_summary {
	struct id_map index; // From a call's name and path to its place in `rows`, plus 1.
	VECTOR(struct syscall_row) rows;
};

void syscall_summary_add(struct syscall_summary *summary, struct paths *paths,
			 const struct slow_syscall *call);
// The call with the most time first, each followed by its paths. Nothing can be added afterwards.
void syscall_summary_sort(struct syscall_summary *summary);
void syscall_summary_free(struct syscall_summary *summary);
DEFINE_AUTO_VALUE(syscall_summary)
