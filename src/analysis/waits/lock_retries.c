// Follows each timed-out wait for a runtime's lock to the next wait of its thread, from the last to the
// first.
#include "analysis/waits/lock_retries.h"

#include "analysis/selection/interval_index.h"
#include "analysis/waits/call_site.h"
#include "base/number.h"

// A look at the lock, with the spinning that comes before the next wait, takes some tens of microseconds.
#define RETRY_GAP_MAX_NS NS_PER_MS

static int compare_latest_first(const void *left, const void *right)
{
	return COMPARE((*(struct interval *const *)right)->end_ns, (*(struct interval *const *)left)->end_ns);
}

// NULL unless the thread went straight back to the same wait.
static const struct interval *find_retry(const struct interval_index *index, const struct interval *wait)
{
	const struct interval *next = wait;

	do {
		uint64_t end_ns = MAX(next->end_ns, next->start_ns + 1);

		next = interval_index_exact_after(index, wait->thread, end_ns);
		if (!next || next->start_ns - end_ns > RETRY_GAP_MAX_NS)
			return NULL;
	} while (next->state == STATE_RUNNABLE);
	return next->stack == wait->stack ? next : NULL;
}

void infer_retry_wakers(struct profile *profile)
{
	AUTO(vector) VECTOR(struct interval *) timed_out = {0};
	AUTO(paths) struct paths *paths = paths_new(profile->catalog, false);
	AUTO(id_map) struct id_map families = {0}; // By stack.

	vector_for_each (wait, &profile->intervals) {
		if (wait->waker_kind != WAKER_TIMER || !wait->lock || !(wait->flags & INTERVAL_EXACT))
			continue;
		if (!id_map_get(&families, wait->stack))
			id_map_set(&families, wait->stack,
				   families_under_call_site(paths, paths_of_stack(paths, wait->stack)) |
					   IN_FAMILY(LOCK));
		if (id_map_get(&families, wait->stack) & IN_FAMILY(RUNTIME_LOCK))
			vector_push(&timed_out, wait);
	}
	if (!timed_out.count)
		return;
	AUTO(interval_index) struct interval_index *index = interval_index_new(profile);

	vector_sort(&timed_out, compare_latest_first);
	vector_for_each (wait, &timed_out) {
		const struct interval *retry = find_retry(index, *wait);

		if (!retry || !is_woken_by_other_thread(retry))
			continue;
		(*wait)->waker_kind = WAKER_THREAD;
		(*wait)->waker_thread = retry->waker_thread;
		(*wait)->waker_name = retry->waker_name;
	}
}
