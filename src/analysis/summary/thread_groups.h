// Each process's and thread's split of time, with look-alikes taken together where there are many.
#pragma once

#include "analysis/selection/selection.h"

// One or more processes, or threads of those, with the same name apart from the numbers in it.
// One that spent its time very differently from the others of that name stays on its own.
struct thread_group {
	const char *name;         // Of the first member. Untrusted.
	const char *earlier_name; // One that it had for most of a long time, as before an exec; or NULL.
	const char *command;      // Of processes: the first member's command line or title, or "". Untrusted.
	bool names_differ, commands_differ;
	int32_t id; // The first member's PID or TID.
	uint32_t members, threads;
	uint32_t parent; // For threads, the `index` of their processes' thread group.
	uint32_t index;
	uint64_t start_ns; // Of its first slice under the name that it had for most of its time.
	struct thread_total total;
};

struct thread_groups {
	VECTOR(struct thread_group) processes,
		threads;                      // Most running time first; outside the wall view, most weight.
	uint32_t process_count, thread_count; // Those with any weight.
};

// Processes stay apart if there are at most `few` of them, and so do threads.
struct thread_groups thread_groups_find(const struct selection *selection, size_t few);
// What to call a group of processes, in about `width` bytes: by its command line where there is one to tell.
// Untrusted; the caller frees it.
char *thread_group_label(const struct thread_groups *thread_groups, const struct thread_group *group,
			 size_t width);
void thread_groups_free(struct thread_groups *thread_groups);
DEFINE_AUTO_VALUE(thread_groups)
