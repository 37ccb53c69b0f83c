// Cuts paths down to outlines.
#include "analysis/outline.h"

#include "base/number.h"
#include "base/text.h"

void outlines_free(struct outlines *outlines)
{
	vector_free(&outlines->of_path);
	vector_free(&outlines->pending);
}

static bool starts_with_any(const char *text, const char *const *prefixes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (starts_with(text, prefixes[i]))
			return true;
	return false;
}

static bool is_in_c_library(const struct function *function)
{
	static const char *const names[] = {"libc.so", "libc-", "libpthread", "ld-musl"};

	return starts_with_any(module_short_name(function->module), names, COUNT_OF(names));
}

static bool is_start_up(const struct function *function)
{
	static const char *const prefixes[] = {"__libc_start_", "__clone", "__GI___clone", "runtime.goexit"};

	return strcmp(function->name, "_start") == 0 || strcmp(function->name, "start_thread") == 0 ||
	       strcmp(function->name, "clone") == 0 || strcmp(function->name, "clone3") == 0 ||
	       starts_with_any(function->name, prefixes, COUNT_OF(prefixes)) ||
	       (!function->named && is_in_c_library(function));
}

static function_id binary_as_function(struct paths *paths, struct function function)
{
	AUTO_FREE char *name = binary_label(&function);

	function.name = name;
	function.inlined = false;
	return paths_add_function(paths, function);
}

// Until a frame worth showing comes, the outline is 0.
static path_id extend_outline(struct paths *paths, path_id outline, function_id id)
{
	struct function function = paths->functions.items[id];

	// A stripped program's `_start` is an address, and the C library's start-up follows it.
	if (outline && starts_with(function.name, "__libc_start_") &&
	    paths->nodes.items[outline].depth <= 2 && !path_function(paths, outline)->named)
		return 0;
	if (function.kind == FUNCTION_KERNEL || function.kind == FUNCTION_LABEL ||
	    (!outline && is_start_up(&function)))
		return outline;
	if (function.inlined && is_in_c_library(&function))
		return outline;
	if (!function.named)
		id = binary_as_function(paths, function);
	return paths->nodes.items[outline].function == id ? outline : paths_extend(paths, outline, id);
}

static path_id outline_without_user_side(struct paths *paths, path_id path)
{
	static const char *const scheduler[] = {
		"schedule", "__schedule", "finish_task_switch",    "io_schedule",        "preempt_schedule",
		"bpf_",     "__bpf_",     "__traceiter_",          "perf_trace_",        "try_to_wake_up",
		"wake_up",  "__wake_up",  "default_wake_function", "child_wait_callback"};
	const struct path_node *nodes = paths->nodes.items;

	while (nodes[path].caller &&
	       (path_function(paths, path)->kind == FUNCTION_LABEL ||
		starts_with_any(path_function(paths, path)->name, scheduler, COUNT_OF(scheduler))))
		path = nodes[path].caller;

	struct function function = *path_function(paths, path);
	return paths_extend(paths, 0,
			    function.named ? nodes[path].function : binary_as_function(paths, function));
}

path_id outline_of(struct outlines *outlines, path_id path)
{
	struct paths *paths = outlines->paths;
	path_id at = path;

	// Entries are outlines plus one, so that an empty outline is remembered too.
	if (path >= outlines->of_path.count)
		vector_resize(&outlines->of_path, paths->nodes.count);
	for (; at && !outlines->of_path.items[at]; at = paths->nodes.items[at].caller)
		vector_push(&outlines->pending, at);

	path_id outline = at ? outlines->of_path.items[at] - 1 : 0;
	while (outlines->pending.count) {
		at = outlines->pending.items[--outlines->pending.count];
		outline = extend_outline(paths, outline, paths->nodes.items[at].function);
		outlines->of_path.items[at] = outline + 1;
	}
	return outline ?: outline_without_user_side(paths, paths->nodes.items[path].user_leaf ?: path);
}

path_id outline_library_entry(const struct paths *paths, path_id outline)
{
	const struct path_node *nodes = paths->nodes.items;

	while (is_in_c_library(path_function(paths, outline)) &&
	       is_in_c_library(path_function(paths, nodes[outline].caller)))
		outline = nodes[outline].caller;
	return outline;
}

function_id outline_purpose(const struct paths *paths, path_id outline)
{
	const struct path_node *nodes = paths->nodes.items;
	const char *binary = path_function(paths, nodes[outline].caller)->module;
	function_id nearest = 0, entry = 0;
	bool inside = true;

	for (path_id at = nodes[outline].caller; at && (inside || !nearest); at = nodes[at].caller) {
		const struct function *function = path_function(paths, at);

		inside = inside && function->module == binary;
		if (!function->named)
			continue;
		nearest = nearest ?: nodes[at].function;
		if (inside)
			entry = nodes[at].function;
	}
	return entry && strstr(module_short_name(binary), ".so") ? entry : nearest;
}
