// Weighs the evidence on where a task is parked, strongest first. Nothing records who wakes a task, so its
// stack and those of its like are all that there is to go by.
#include "analysis/waits/task_idle.h"

#include "analysis/waits/call_site.h"
#include "base/pattern.h"

struct user_pattern {
	regex_t regex;
	bool is_set;
};

struct task_judge {
	struct paths *paths;
	struct user_pattern idle, not_idle;
	struct id_map
		work_loops; // The paths of the functions in which some task waited to be handed something.
};

static bool is_handed_something(enum task_reason reason)
{
	return reason == TASK_REASON_RECEIVE || reason == TASK_REASON_SELECT ||
	       reason == TASK_REASON_CONDITION;
}

static family_set families_on_path(const struct paths *paths, path_id path)
{
	family_set found = 0;

	for (; path; path = paths->nodes.items[path].caller)
		found |= families_of_path(paths, path);
	return found;
}

static void find_work_loop(struct task_judge *judge, path_id path)
{
	const struct paths *paths = judge->paths;
	path_id site = call_site_of(paths, path);

	if (!site || !is_handed_something(parking_of_path(paths, path).reason) ||
	    (families_on_path(paths, path) & IN_FAMILY(LIBRARY_NEED)))
		return;
	id_map_set(&judge->work_loops, site, true);
	// The loop may leave its waiting to a queue's own function.
	if (families_of_path(paths, site) & IN_FAMILY(TAKES_WORK))
		id_map_set(&judge->work_loops, call_site_of(paths, paths->nodes.items[site].caller) ?: site,
			   true);
}

struct task_judge *task_judge_new(const struct selection *selection)
{
	struct task_judge *judge = NEW(struct task_judge);
	const struct query *query = selection->query;
	AUTO(id_map) struct id_map seen = {0};

	judge->paths = selection->paths;
	judge->idle.is_set = query->idle && pattern_compile(&judge->idle.regex, query->idle, NULL);
	judge->not_idle.is_set =
		query->not_idle && pattern_compile(&judge->not_idle.regex, query->not_idle, NULL);
	vector_for_each (interval, &selection->profile->intervals) {
		if (interval->counter != selection->counter || id_map_get(&seen, interval->stack))
			continue;
		id_map_set(&seen, interval->stack, true);
		find_work_loop(judge, paths_of_stack(judge->paths, interval->stack));
	}
	return judge;
}

void task_judge_free(struct task_judge *judge)
{
	if (!judge)
		return;
	if (judge->idle.is_set)
		regfree(&judge->idle.regex);
	if (judge->not_idle.is_set)
		regfree(&judge->not_idle.regex);
	id_map_free(&judge->work_loops);
	free(judge);
}

static bool matches(const struct paths *paths, path_id path, const struct user_pattern *pattern)
{
	for (; path && pattern->is_set; path = paths->nodes.items[path].caller)
		if (function_matches(path_function(paths, path), &pattern->regex))
			return true;
	return false;
}

// Whether tasks of this kind were seen to wait for their work here or further out.
static bool is_in_work_loop(const struct task_judge *judge, path_id path)
{
	while (path && !id_map_get(&judge->work_loops, path))
		path = judge->paths->nodes.items[path].caller;
	return path;
}

// A task often starts in a closure that only calls its real first function.
static bool is_first_function(const struct paths *paths, path_id site)
{
	uint32_t depth = own_depth(paths, site);

	return depth <= 1 || (depth == 2 && (families_of_path(paths, first_own_function(paths, site)) &
					     IN_FAMILY(CLOSURE)));
}

// For a wait in the program's own code that serves no known request. A name alone never makes it a cause.
static enum task_standing standing_by_shape(const struct task_judge *judge, path_id site,
					    enum task_reason reason)
{
	const struct paths *paths = judge->paths;
	family_set hints = families_of_path(paths, site);

	if (is_handed_something(reason)) {
		bool hints_at_need = (hints & IN_FAMILY(NEEDS_SOMETHING)) && !is_first_function(paths, site);

		if (!(hints & IN_FAMILY(TAKES_WORK)) &&
		    is_in_work_loop(judge, paths->nodes.items[site].caller))
			return hints_at_need ? TASK_HELD_UP : TASK_UNCLEAR;
		return hints_at_need ? TASK_UNCLEAR : TASK_IDLE;
	}
	if (is_in_work_loop(judge, site))
		return TASK_HELD_UP;
	if (reason == TASK_REASON_SLEEP &&
	    ((hints | families_of_path(paths, first_own_function(paths, site))) & IN_FAMILY(HOUSEKEEPING)))
		return TASK_IDLE;
	return is_first_function(paths, site) ? TASK_IDLE : TASK_UNCLEAR;
}

enum task_standing task_judge_path(const struct task_judge *judge, path_id path, enum task_reason reason)
{
	const struct paths *paths = judge->paths;
	family_set families = families_on_path(paths, path);
	path_id site = call_site_of(paths, path);

	if (matches(paths, path, &judge->not_idle))
		return TASK_HELD_UP;
	if (matches(paths, path, &judge->idle))
		return TASK_IDLE;
	if (reason == TASK_REASON_MUTEX || reason == TASK_REASON_COLLECTOR)
		return TASK_HELD_UP;
	if (reason == TASK_REASON_ACCEPT || (families & IN_FAMILY(RUNTIME_IDLE)))
		return TASK_IDLE;
	// A join counts too: nothing in the stacks of the tasks that it waits for says that they serve a
	// request.
	if (families & IN_FAMILY(SERVES_REQUEST))
		return TASK_HELD_UP;
	// Those that a task waits to finish have the cause in their own stacks.
	if (reason == TASK_REASON_JOIN)
		return TASK_IDLE;
	// A library's own tasks keep connections open, or work for a caller that is counted already.
	if (!site)
		return TASK_IDLE;
	if (reason == TASK_REASON_SEND || reason == TASK_REASON_WRITE || (families & IN_FAMILY(LIBRARY_NEED)))
		return TASK_HELD_UP;
	return standing_by_shape(judge, site, reason);
}
