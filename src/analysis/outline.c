// Shortens paths and names for display.
#include "analysis/outline.h"

#include <limits.h>

#include "base/number.h"
#include "base/text.h"

enum {
	STEPS_MAX = 256, // Of an outline's text. A longer one loses its root.
	NAME_WIDTH = 48, // Within an outline's text.
};

#define SEPARATOR " > "
#define ELLIPSIS "..."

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
	const char *binary = function.kind == FUNCTION_JIT ? "jit" : module_short_name(function.module);
	AUTO_FREE char *name = format_string(*binary == '[' ? "%s" : "[%s]", *binary ? binary : "unknown");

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

// Empties each outermost pair of brackets, in place.
static void empty_brackets(char *name)
{
	char *out = name;
	unsigned depth = 0;

	if (strstr(name, "operator"))
		return;
	for (const char *in = name; *in; in++) {
		// Rust's `<T as Trait>::method` would lose its subject.
		bool opens = (*in == '<' || *in == '(') &&
			     (depth || (in != name && in[-1] != ':' && in[-1] != '.'));

		if (depth && (*in == '>' || *in == ')'))
			depth--;
		if (!depth)
			*out++ = *in;
		depth += opens;
	}
	*out = 0;
}

char *function_text(const struct function *function, size_t width)
{
	char *text = text_safe(function->name, NULL);

	width = MAX(width, 2 * sizeof(ELLIPSIS));
	if (strlen(text) > width)
		empty_brackets(text);
	if (strlen(text) > width) {
		// The end of a qualified name says the most.
		const char *tail = text + strlen(text) - (width - strlen(ELLIPSIS));

		while ((*tail & 0xc0) == 0x80)
			tail++;
		memmove(text + strlen(ELLIPSIS), tail, strlen(tail) + 1);
		memcpy(text, ELLIPSIS, sizeof(ELLIPSIS) - 1); // NOLINT(bugprone-not-null-terminated-result)
	}
	return text;
}

struct step {
	char *text;
	unsigned worth;
	bool dropped;
};

// The leaf and its caller matter most, then entries into libraries and the root, then nearness to the leaf.
static unsigned worth_of(const struct paths *paths, path_id at, size_t callees)
{
	const struct function *function = path_function(paths, at);
	path_id caller = paths->nodes.items[at].caller;
	unsigned nearness = STEPS_MAX - (unsigned)callees;

	if (!callees)
		return 5 * STEPS_MAX;
	if (!function->named)
		return nearness;
	if (callees == 1)
		return 4 * STEPS_MAX;
	if (!caller || path_function(paths, caller)->module != function->module)
		return 3 * STEPS_MAX + nearness - 1;
	return (function->inlined ? 1 : 2) * STEPS_MAX + nearness - 1;
}

// Steps run from the leaf. Returns the length, and writes the text unless `out` is NULL.
static size_t join_steps(const struct step *steps, size_t count, bool cut, char *out)
{
	size_t length = 0;

	for (size_t i = count; i-- > 0;) {
		bool is_gap = steps[i].dropped || (cut && i + 1 == count);
		const char *text = is_gap ? ELLIPSIS : steps[i].text;

		if (is_gap && i + 1 < count && (steps[i + 1].dropped || (cut && i + 2 == count)))
			continue;
		if (out)
			sprintf(out + length, "%s%s", text, i ? SEPARATOR : "");
		length += strlen(text) + (i ? strlen(SEPARATOR) : 0);
	}
	return length;
}

// Of the steps that are dropped, or not, the index of the one with most, or least, worth below `ceiling`.
// 0, which is the leaf, if there is none.
static size_t find_step(const struct step *steps, size_t count, bool dropped, unsigned ceiling)
{
	size_t found = 0;

	for (size_t i = 1; i < count; i++)
		if (steps[i].dropped == dropped && steps[i].worth < ceiling &&
		    (!found || (steps[i].worth > steps[found].worth) == dropped))
			found = i;
	return found;
}

// Drops the least worth until the rest fits, then takes back any that still do.
static void fit_steps(struct step *steps, size_t count, bool cut, size_t width)
{
	size_t at;

	while (join_steps(steps, count, cut, NULL) > width && (at = find_step(steps, count, false, UINT_MAX)))
		steps[at].dropped = true;
	for (unsigned ceiling = UINT_MAX; (at = find_step(steps, count, true, ceiling));
	     ceiling = steps[at].worth) {
		steps[at].dropped = false;
		steps[at].dropped = join_steps(steps, count, cut, NULL) > width;
	}
}

char *outline_text(const struct paths *paths, path_id outline, size_t width)
{
	struct step steps[STEPS_MAX];
	size_t count = 0;

	for (; outline && count < STEPS_MAX; outline = paths->nodes.items[outline].caller, count++)
		steps[count] = (struct step){.text = function_text(path_function(paths, outline), NAME_WIDTH),
					     .worth = worth_of(paths, outline, count)};
	fit_steps(steps, count, outline, width);

	char *text = allocate(join_steps(steps, count, outline, NULL) + 1, 1);
	join_steps(steps, count, outline, text);
	while (count)
		free(steps[--count].text);
	return text;
}
