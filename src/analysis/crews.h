// Each process's and thread's split of time, with look-alikes taken together where there are many.
#pragma once

#include "analysis/selection.h"

// One or more processes, or threads of those, with the same name apart from the numbers in it.
struct crew {
	const char *name;         // Of the first member. Untrusted.
	const char *earlier_name; // One that it had for most of a long time, as before an exec; or NULL.
	bool names_differ;
	int32_t id; // The first member's PID or TID.
	uint32_t members, threads;
	uint32_t parent; // For threads, the `index` of their processes' crew.
	uint32_t index;
	uint64_t start_ns; // Of its first slice under the name that it had for most of its time.
	struct thread_total total;
};

struct crews {
	VECTOR(struct crew) processes,
		threads;                      // Most running time first; outside the wall view, most weight.
	uint32_t process_count, thread_count; // Those with any weight.
};

// Processes stay apart if there are at most `few` of them, and so do threads.
struct crews crews_find(const struct selection *selection, size_t few);
void crews_free(struct crews *crews);
DEFINE_AUTO_VALUE(crews)
