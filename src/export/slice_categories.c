// Maps states and kinds of wait to categories, and back.
#include "export/slice_categories.h"

#include "analysis/waits/wait_kinds.h"

unsigned category_of(const struct slice *slice)
{
	static const unsigned categories[] = {CATEGORY_RUNNING, CATEGORY_RUNNABLE, CATEGORY_BLOCKED,
					      CATEGORY_LOST};

	return categories[slice->state] + (slice->state == STATE_BLOCKED ? slice->wait_kind : 0);
}

enum thread_state category_state(unsigned category)
{
	if (category < CATEGORY_BLOCKED)
		return category == CATEGORY_RUNNING ? STATE_RUNNING : STATE_RUNNABLE;
	return category == CATEGORY_LOST ? STATE_LOST : STATE_BLOCKED;
}

const char *category_name(unsigned category)
{
	enum thread_state state = category_state(category);

	if (category == CATEGORY_BLOCKED + WAIT_OTHER)
		return "other wait";
	return state == STATE_BLOCKED ? wait_kind_name(category - CATEGORY_BLOCKED) : state_name(state);
}

bool is_exact_wait(const struct slice *slice)
{
	return slice->state != STATE_RUNNING && (slice->interval->flags & INTERVAL_EXACT) &&
	       slice->weight == slice->end_ns - slice->start_ns;
}

const char *waker_name(const struct profile *profile, const struct interval *interval)
{
	if (interval->waker_name)
		return catalog_text(profile->catalog, interval->waker_name);
	if (interval->waker_kind == WAKER_THREAD)
		return catalog_text(profile->catalog, profile->threads.items[interval->waker_thread].name);
	return interval->waker_kind == WAKER_UNKNOWN ? "" : waker_kind_name(interval->waker_kind);
}
