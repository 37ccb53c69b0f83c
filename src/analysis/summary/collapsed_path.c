// Cuts paths down to collapsed paths.
#include "analysis/summary/collapsed_path.h"

#include "analysis/selection/interpreter_folding.h"
#include "analysis/waits/call_site.h"

enum { ADDRESSES_KEPT = 4 }; // They fit a line.

void collapsed_paths_free(struct collapsed_paths *collapsed_paths)
{
	vector_free(&collapsed_paths->of_path);
	vector_free(&collapsed_paths->pending);
}

static bool is_in_c_library(const struct paths *paths, path_id path)
{
	return families_of_path(paths, path) & IN_FAMILY(C_LIBRARY);
}

static bool is_start_up(const struct paths *paths, path_id path)
{
	return (families_of_path(paths, path) & IN_FAMILY(START_UP)) ||
	       (!path_function(paths, path)->named && is_in_c_library(paths, path));
}

static function_id binary_as_function(struct paths *paths, struct function function)
{
	AUTO_FREE char *name = binary_label(&function);

	function.name = name;
	function.inlined = false;
	return paths_add_function(paths, function);
}

// Until a frame worth showing comes, the collapsed path is 0.
static path_id extend_collapsed_path(struct paths *paths, path_id collapsed, path_id path)
{
	function_id id = paths->nodes.items[path].function;
	struct function function = paths->functions.items[id];

	// A stripped program's `_start` is an address, and the C library's start-up follows it.
	if (collapsed && (families_of_path(paths, path) & IN_FAMILY(MAIN_CALLER)) &&
	    paths->nodes.items[collapsed].depth <= 2 && !path_function(paths, collapsed)->named)
		return 0;
	if (function.kind == FUNCTION_KERNEL || function.kind == FUNCTION_LABEL ||
	    (!collapsed && is_start_up(paths, path)))
		return collapsed;
	if (function.inlined && is_in_c_library(paths, path))
		return collapsed;
	if (!function.named)
		id = binary_as_function(paths, function);
	return paths->nodes.items[collapsed].function == id ? collapsed : paths_extend(paths, collapsed, id);
}

static path_id collapsed_path_without_user_side(struct paths *paths, path_id path)
{
	const struct path_node *nodes = paths->nodes.items;

	while (nodes[path].caller && (path_function(paths, path)->kind == FUNCTION_LABEL ||
				      (families_of_path(paths, path) & IN_FAMILY(SCHEDULER))))
		path = nodes[path].caller;

	struct function function = *path_function(paths, path);
	return paths_extend(paths, 0,
			    function.named ? nodes[path].function : binary_as_function(paths, function));
}

path_id collapsed_path_of(struct collapsed_paths *collapsed_paths, path_id path)
{
	struct paths *paths = collapsed_paths->paths;
	path_id at = path = path_fold_interpreter_and_leaf(paths, path);

	// Entries are collapsed paths plus one, so that an empty collapsed path is remembered too.
	if (path >= collapsed_paths->of_path.count)
		vector_resize(&collapsed_paths->of_path, paths->nodes.count);
	for (; at && !collapsed_paths->of_path.items[at]; at = paths->nodes.items[at].caller)
		vector_push(&collapsed_paths->pending, at);

	path_id collapsed = at ? collapsed_paths->of_path.items[at] - 1 : 0;
	while (collapsed_paths->pending.count) {
		at = collapsed_paths->pending.items[--collapsed_paths->pending.count];
		collapsed = extend_collapsed_path(paths, collapsed, at);
		collapsed_paths->of_path.items[at] = collapsed + 1;
	}
	return collapsed
		       ?: collapsed_path_without_user_side(paths, paths->nodes.items[path].user_leaf ?: path);
}

path_id collapsed_path_library_entry(const struct paths *paths, path_id collapsed)
{
	const struct path_node *nodes = paths->nodes.items;

	while (is_in_c_library(paths, collapsed) && is_in_c_library(paths, nodes[collapsed].caller))
		collapsed = nodes[collapsed].caller;
	return collapsed;
}

// Ends the path at the outermost frame under its call site that names the wait, if there is one.
static path_id cut_at_wait_name(const struct paths *paths, path_id collapsed)
{
	path_id end = collapsed, site = call_site_of(paths, collapsed);

	for (path_id at = collapsed; at != site; at = paths->nodes.items[at].caller)
		if (families_of_path(paths, at) & IN_FAMILY(WAIT_NAME))
			end = at;
	return end;
}

path_id collapsed_path_of_wait(struct collapsed_paths *collapsed_paths, path_id path)
{
	struct paths *paths = collapsed_paths->paths;
	path_id entry = collapsed_path_library_entry(paths, collapsed_path_of(collapsed_paths, path));
	function_id addresses[ADDRESSES_KEPT];
	size_t count = 0;

	entry = cut_at_wait_name(paths, entry);
	if (named_call_site(paths, path))
		return entry;
	// A stripped program's `_start` is an address too, and the C library's start-up follows it.
	for (path_id at = call_site_of(paths, path); at && count < ADDRESSES_KEPT;
	     at = call_site_of(paths, paths->nodes.items[at].caller))
		addresses[count++] = paths->nodes.items[at].function;
	if (!count || is_own_code(paths, entry))
		return entry;

	path_id kept = 0;
	while (count)
		kept = paths_extend(paths, kept, addresses[--count]);
	return paths_extend(paths, kept, paths->nodes.items[entry].function);
}

// A library's inner functions mean little to those who use it.
static path_id entry_into_library(const struct paths *paths, path_id site)
{
	const char *binary = path_function(paths, site)->module;
	path_id entry = site, at = site;

	if (path_function(paths, site)->kind != FUNCTION_USER || !strstr(module_short_name(binary), ".so"))
		return site;
	for (; at && path_function(paths, at)->module == binary; at = paths->nodes.items[at].caller)
		entry = path_function(paths, at)->named ? at : entry;
	return at ? entry : site;
}

path_id collapsed_path_call_site(const struct paths *paths, path_id collapsed)
{
	const family_set telling =
		IN_FAMILY(RUNTIME_LOCK) | IN_FAMILY(RUNTIME_SLEEP) | IN_FAMILY(RUNTIME_IDLE);
	const struct path_node *nodes = paths->nodes.items;
	path_id site = named_call_site(paths, collapsed), nearest = 0;

	if (site)
		return entry_into_library(paths, site);
	if ((site = call_site_of(paths, collapsed)))
		return site;
	for (path_id at = nodes[collapsed].caller; at; at = nodes[at].caller) {
		if (families_of_path(paths, at) & telling)
			return at;
		if (!nearest && path_function(paths, at)->named &&
		    !(families_of_path(paths, at) & IN_FAMILY(WRAPPER)))
			nearest = at;
	}
	return nearest;
}
