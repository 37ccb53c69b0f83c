// Finds where a wait's blockers mostly were, and words it.
#include "analysis/summary/blame_verdict.h"

#include "analysis/frame_families.h"
#include "analysis/summary/function_text.h"
#include "analysis/summary/place_text.h"
#include "base/number.h"
#include "base/text.h"

static struct branch branch_of_blocker(const struct blocker *blocker)
{
	return (struct branch){.collapsed = blocker->collapsed, .weight = blocker->weight};
}

// Where one wait's blockers in that state mostly were.
static struct place place_of_blockers(const struct overview *overview, const struct blame_summary *cause,
				      enum thread_state state)
{
	AUTO(vector) VECTOR(struct branch) branches = {0};

	vector_for_each (blocker, &cause->blockers)
		if (blocker->state == state)
			vector_push(&branches, branch_of_blocker(blocker));
	return place_among(overview->selection, &overview->rows, branches.items, branches.count, true);
}

static enum thread_state main_state_of_blockers(const struct blame_summary *cause)
{
	uint64_t weights[STATE_COUNT] = {0};
	enum thread_state heaviest = cause->blockers.items[0].state;

	vector_for_each (blocker, &cause->blockers) {
		weights[blocker->state] += blocker->weight;
		if (weights[blocker->state] > weights[heaviest])
			heaviest = blocker->state;
	}
	return heaviest;
}

// A pool's threads each have a small share, so the heaviest blocker of all may have been somewhere else.
static const struct blocker *heaviest_blocker_at(const struct overview *overview,
						 const struct blame_summary *cause, enum thread_state state,
						 function_id call_site)
{
	vector_for_each (blocker, &cause->blockers) {
		struct branch branch = branch_of_blocker(blocker);
		struct place own = place_of_branches(overview->selection, &branch, 1, false);

		free(own.text);
		if (blocker->state == state && own.call_site == call_site)
			return blocker;
	}
	return NULL;
}

// Blame goes to whoever ended a wait. That may be a main thread that slept until it shut the program down, or
// one of Go's that had nothing to run while the goroutine with the lock was parked.
static bool is_bystander(const struct overview *overview, const struct blocker *blocker,
			 function_id call_site)
{
	if (overview->selection->paths->functions.items[call_site].families & IN_FAMILY(RUNTIME_IDLE))
		return true;
	if (blocker->state != STATE_BLOCKED)
		return false;

	bool sleeps_idly = false;
	vector_for_each (row, &overview->rows.all) {
		if (row->call_site == call_site && row->class == ROW_WAIT)
			return false;
		sleeps_idly |= row->call_site == call_site && row->wait_kind == WAIT_SLEEP;
	}
	return sleeps_idly;
}

// " [woken by backup]", where the blocker itself waited for a process that was not recorded; or "".
static char *outsider_text(const struct overview *overview, const struct blocker *blocker)
{
	const struct paths *paths = overview->selection->paths;
	const struct function *ending = &paths->functions.items[path_ending(paths, blocker->collapsed)];
	AUTO_FREE char *label = function_text(ending, VERDICT_LABEL_WIDTH);

	return starts_with(ending->name, OUTSIDER_LABEL_START) ? format_string(" %s", label)
							       : copy_string("");
}

// Whether any process has more than one. A filter may hide the thread that is to blame, so it does not count.
static bool has_threads(const struct profile *profile)
{
	vector_for_each (thread, &profile->threads)
		if (thread->tid != thread->pid)
			return true;
	return false;
}

void say_blame(struct verdict *verdict, const struct overview *overview, const struct blame_summary *cause)
{
	static const char *const doing[STATE_COUNT] = {"running", "waiting for a CPU", "blocked", "unseen"};
	const struct profile_row *row = cause->row;
	enum thread_state state = main_state_of_blockers(cause);
	struct place place = place_of_blockers(overview, cause, state);
	AUTO_FREE char *place_text = place.text;
	const struct blocker *first = heaviest_blocker_at(overview, cause, state, place.call_site);

	if (!place.call_site || !first || place.weight < row->tally.weight / 3 ||
	    is_bystander(overview, first, place.call_site))
		return;

	const char *name = catalog_text(overview->selection->profile->catalog, first->name);
	AUTO_FREE char *pattern = first->weight < place.weight ? name_pattern(name) : copy_string(name);
	const char *other = has_threads(overview->selection->profile) ? "another thread" : "another process";
	AUTO_FREE char *thread = text_safe(
		first->name == row->branches[0].name && first->weight >= place.weight ? other : pattern,
		NULL);
	AUTO_FREE char *waiting = function_text_among(overview->selection->paths, &overview->rows,
						      row->call_site ?: row->function);
	AUTO_FREE char *subject = row->wait_kind == WAIT_GIL ? copy_string("waiting for the GIL")
				  : row->wait_kind == WAIT_SAFEPOINT
					  ? copy_string("paused time")
					  : format_string("waiting in %s", waiting);
	AUTO_FREE char *outsider = outsider_text(overview, first);
	vector_push(&verdict->sentences,
		    format_string("%s of the %s was behind %s, mostly %s %s%s. See --view blame.",
				  format_share(place.weight, row->tally.weight).text, subject, thread,
				  doing[first->state], place_text, outsider));
}
