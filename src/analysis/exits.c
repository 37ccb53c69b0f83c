// Matches each exit with the wait that its parent was in.
#include "analysis/exits.h"

#include "analysis/timetable.h"
#include "analysis/wait_kinds.h"
#include "base/number.h"

// From the record of an exit to its wake-up, which includes freeing the memory and any wait for a CPU.
#define TEARDOWN_MAX_NS (50 * NS_PER_MS)

static int compare_latest_first(const void *left, const void *right)
{
	return COMPARE((*(const struct thread *const *)right)->end_ns,
		       (*(const struct thread *const *)left)->end_ns);
}

static bool is_timed_sleep(const struct catalog *catalog, const struct span *wait)
{
	for (stack_id stack = wait->stack; stack; stack = catalog->stacks.items[stack].caller)
		if (strstr(catalog_function(catalog, catalog->stacks.items[stack].frame), "nanosleep"))
			return true;
	return strstr(catalog_text(catalog, wait->syscall), "nanosleep");
}

static bool could_end(const struct profile *profile, const struct thread *child, const struct span *wait,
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
	return is_process && kind != WAIT_DISK && kind != WAIT_PAGE_FAULT && kind != WAIT_STOPPED;
}

static void match_exit(struct profile *profile, const struct timetable *timetable, struct wait_kinds *kinds,
		       const struct thread *child)
{
	const struct span *found = timetable_exact_before(timetable, child->parent, child->end_ns + 1);

	if (!found || found->state != STATE_BLOCKED || found->waker_kind != WAKER_UNKNOWN ||
	    (found->flags & SPAN_UNFINISHED) || found->end_ns < child->end_ns)
		return;

	struct span *wait = &profile->spans.items[found - profile->spans.items];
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

	// BPF sees these wake-ups itself.
	if (!profile->info.has_wakers ||
	    strcmp(catalog_text(profile->catalog, profile->info.backend), "bpf") == 0)
		return;
	vector_for_each (thread, &profile->threads)
		if (thread->parent != NO_THREAD && thread->end_ns < profile->info.end_ns)
			vector_push(&exited, thread);
	vector_sort(&exited, compare_latest_first);

	AUTO(timetable) struct timetable *timetable = timetable_new(profile);
	AUTO(paths) struct paths *paths = paths_new(profile->catalog, true);
	AUTO(wait_kinds) struct wait_kinds *kinds = wait_kinds_new(paths);
	vector_for_each (child, &exited)
		match_exit(profile, timetable, kinds, *child);
}
