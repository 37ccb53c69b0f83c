// Tells idle threads by what their time is made of.
#include "export/idle.h"

#include "export/slices.h"

static bool is_idle(const uint64_t weights[CATEGORY_COUNT], uint64_t total)
{
	const uint64_t *waits = weights + CATEGORY_BLOCKED;
	uint64_t work = weights[CATEGORY_RUNNING] + weights[CATEGORY_LOST] + waits[WAIT_DISK] +
	                waits[WAIT_PAGE_FAULT];

	return (work < total / 100 && weights[CATEGORY_RUNNABLE] < total / 4) ||
	       waits[WAIT_CHILD] > total / 4 * 3;
}

bool *find_idle_threads(const struct selection *selection)
{
	size_t thread_count = selection->profile->threads.count;
	bool *idle = allocate(thread_count, sizeof(*idle));
	uint64_t busy_ns = 0;

	for (size_t first = 0, end; first < selection->slices.count; first = end) {
		uint32_t thread = selection->slices.items[first].thread;
		uint64_t weights[CATEGORY_COUNT] = {0}, total = selection->threads[thread].weight;

		end = end_of_thread(selection, first);
		for (size_t i = first; i < end; i++)
			weights[category_of(&selection->slices.items[i])] +=
			        selection->slices.items[i].weight;
		idle[thread] = is_idle(weights, total);
		busy_ns += idle[thread] ? 0 : total;
	}
	if (busy_ns < (selection->to_ns - selection->from_ns) / 2)
		memset(idle, 0, thread_count * sizeof(*idle));
	return idle;
}
