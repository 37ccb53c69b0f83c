// Finds a path's call site.
#include "analysis/waits/call_site.h"

bool is_own_code(const struct paths *paths, path_id path)
{
	const struct function *function = path_function(paths, path);

	// Nothing tells one method of a JIT's from another without a name, not even its address.
	if (function->kind != FUNCTION_USER && (function->kind != FUNCTION_JIT || !function->named))
		return false;
	return !(families_of_path(paths, path) & (IN_FAMILY(SYSTEM) | IN_FAMILY(START_UP)));
}

static bool is_wrapper(const struct paths *paths, path_id path)
{
	return (families_of_path(paths, path) & (IN_FAMILY(WRAPPER) | IN_FAMILY(CLOSURE))) ==
	       IN_FAMILY(WRAPPER);
}

// The libraries that an interpreter's code calls are not the program's own, whatever their names.
static path_id interpreted_caller(const struct paths *paths, path_id path)
{
	for (path_id at = path; at && paths->has_interpreter; at = paths->nodes.items[at].caller)
		if (path_function(paths, at)->kind == FUNCTION_JIT &&
		    path_function(paths, at)->is_of_interpreter && is_own_code(paths, at))
			return at;
	return path;
}

path_id call_site_of(const struct paths *paths, path_id path)
{
	path_id wrapper = 0;

	for (; path && !(families_of_path(paths, path) & IN_FAMILY(MAIN_CALLER));
	     path = paths->nodes.items[path].caller) {
		if (!is_own_code(paths, path))
			continue;
		path = interpreted_caller(paths, path);
		if (!is_wrapper(paths, path))
			return path;
		wrapper = path;
	}
	return wrapper;
}

path_id named_call_site(const struct paths *paths, path_id path)
{
	path_id site = call_site_of(paths, path);

	while (site && !path_function(paths, site)->named)
		site = call_site_of(paths, paths->nodes.items[site].caller);
	return site;
}

path_id first_own_function(const struct paths *paths, path_id path)
{
	path_id first = 0;

	for (; (path = call_site_of(paths, path)); path = paths->nodes.items[path].caller)
		first = first && is_wrapper(paths, path) ? first : path;
	return first;
}

uint32_t own_depth(const struct paths *paths, path_id path)
{
	uint32_t depth = 0;

	for (; path && !(families_of_path(paths, path) & IN_FAMILY(MAIN_CALLER));
	     path = paths->nodes.items[path].caller)
		depth += is_own_code(paths, path) && !is_wrapper(paths, path);
	return depth;
}

family_set families_under_call_site(const struct paths *paths, path_id path)
{
	family_set found = 0;

	// Every thread's stack begins with clone(), which says nothing about its wait.
	for (path_id site = call_site_of(paths, path); path != site; path = paths->nodes.items[path].caller)
		if (!(families_of_path(paths, path) & IN_FAMILY(START_UP)))
			found |= families_of_path(paths, path);
	return found;
}

path_id common_caller(const struct paths *paths, path_id a, path_id b)
{
	// A caller's ID is less than its callee's.
	while (a != b) {
		if (a > b)
			a = paths->nodes.items[a].caller;
		else
			b = paths->nodes.items[b].caller;
	}
	return a;
}
