// Matches each exit with the wait that its parent was in.
#include "analysis/waits/exit_wakers.h"

#include "analysis/selection/interval_index.h"
#include "analysis/waits/wait_kinds.h"
#include "base/number.h"

// From the record of an exit to its wake-up, which includes freeing the memory and any wait for a CPU.
#define TEARDOWN_MAX_NS (50 * NS_PER_MS)

static int compare_latest_first(const void *left, const void *right)
{
	return COMPARE((*(const struct thread *const *)right)->end_ns,
		       (*(const struct thread *const *)left)->end_ns);
}

static bool is_timed_sleep(const struct catalog *catalog, const struct interval *wait)
{
	for (stack_id stack = wait->stack; stack; stack = catalog->stacks.items[stack].caller)
		if (strstr(catalog_function(catalog, catalog->stacks.items[stack].frame), "nanosleep"))
			return true;
	return strstr(catalog_text(catalog, wait->syscall), "nanosleep");
}

static bool could_end(const struct profile *profile, const struct thread *child, const struct interval *wait,
		      enum wait_kind kind)
{
	bool is_process = child->pid != profile->threads.items[child->parent].pid;

	if (kind == WAIT_CHILD)
		return is_process;
	if (wait->end_ns - child->end_ns > TEARDOWN_MAX_NS)
		return false;
	if (kind == WAIT_LOCK)
		return !is_process;
	if (kind == WAIT_SLEEP)
		return is_process && !is_timed_sleep(profile->catalog, wait);
	return is_process && !wait_kind_is_storage(kind) && !wait_kind_is_imposed(kind);
}

static void match_exit(struct profile *profile, const struct interval_index *interval_index,
		       struct wait_kinds *kinds, const struct thread *child)
{
	const struct interval *found =
		interval_index_exact_before(interval_index, child->parent, child->end_ns + 1);

	if (!found || found->state != STATE_BLOCKED || found->waker_kind != WAKER_UNKNOWN ||
	    (found->flags & INTERVAL_UNFINISHED) || found->end_ns < child->end_ns)
		return;

	struct interval *wait = &profile->intervals.items[found - profile->intervals.items];
	enum wait_kind kind = wait_kind_of(kinds, wait);
	if (!could_end(profile, child, wait, kind))
		return;
	wait->waker_kind = WAKER_THREAD;
	wait->waker_thread = (uint32_t)(child - profile->threads.items);
	wait->waker_name = child->name;
	if (kind == WAIT_SLEEP || kind == WAIT_POLL)
		wait->wait_kind = WAIT_CHILD;
}

void infer_exit_wakers(struct profile *profile)
{
	AUTO(vector) VECTOR(const struct thread *) exited = {0};

	if (!profile->info.has_wakers || (profile->info.abilities & ABILITY_EXIT_WAKERS))
		return;
	vector_for_each (thread, &profile->threads)
		if (thread->parent != NO_THREAD && thread->end_ns < profile->info.end_ns)
			vector_push(&exited, thread);
	vector_sort(&exited, compare_latest_first);

	AUTO(interval_index) struct interval_index *interval_index = interval_index_new(profile);
	AUTO(paths) struct paths *paths = paths_new(profile->catalog, true);
	AUTO(wait_kinds) struct wait_kinds *kinds = wait_kinds_new(paths);
	vector_for_each (child, &exited)
		match_exit(profile, interval_index, kinds, *child);
}
