// Everything that a report says about a selection, worked out once for text and JSON alike.
#pragma once

#include "analysis/requests/latency.h"
#include "analysis/summary/incomplete_stacks.h"
#include "analysis/summary/task_waits.h"
#include "analysis/summary/thread_groups.h"
#include "analysis/summary/verdict.h"
#include "analysis/waits/blame_summary.h"
#include "analysis/waits/target_totals.h"

struct overview {
	const struct selection *selection;
	struct collapsed_paths collapsed_paths;
	struct thread_groups thread_groups;
	struct profile_rows rows;
	struct blame_summaries causes;
	struct target_totals targets;
	struct incomplete_stacks incomplete;
	VECTOR(const struct slow_syscall *) syscalls; // Slow system calls, slowest first, but idle ones last.
	size_t idle_syscalls;                         // How many only waited for work.
	struct task_waits *tasks;                     // May be NULL.
	struct latency latency;                       // Only of the busiest ports or the function.
	char *parked_cause;       // Under --slower-than: where the requests were parked, if they mostly were.
	bool could_time_requests; // It is a server's, and was recorded without --requests.
	struct verdict verdict;
	uint64_t active_weight; // All but the idle waits.
};

enum {
	FEW_THREADS = 8, // More are taken together by name.
	CAUSES_SHOWN = 3,
};

struct overview_options {
	size_t few; // As for thread_groups_find().
	bool only_thread_groups;
	size_t causes; // How many waits to follow to their causes; 0 for none.
};

// `selection` must outlive it.
struct overview *overview_new(const struct selection *selection, struct overview_options options);
void overview_free(struct overview *overview);
DEFINE_AUTO(overview)
