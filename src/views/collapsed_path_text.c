// Drops the least telling parts of a path until it fits.
#include "views/collapsed_path_text.h"

#include <limits.h>

#include "analysis/summary/collapsed_path.h"
#include "analysis/waits/call_site.h"
#include "base/number.h"

enum {
	STEPS_MAX = 256, // Of a collapsed path's text. A longer one loses its root.
	NAME_WIDTH = 48, // Within a collapsed path's text.
};

#define SEPARATOR " > "

struct path_element {
	char *text;
	unsigned worth;
	bool dropped;
};

// The leaf matters most, then the call site, then what tells the path from others, then the leaf's caller,
// then entries into libraries and the root, then nearness to the leaf.
static unsigned worth_of(const struct paths *paths, path_id at, size_t callees, bool is_telling)
{
	const struct function *function = path_function(paths, at);
	path_id caller = paths->nodes.items[at].caller;
	unsigned nearness = STEPS_MAX - (unsigned)callees;

	if (!callees)
		return 7 * STEPS_MAX;
	// The further out a path parts from another, the more alike they would read without that frame.
	if (is_telling)
		return 5 * STEPS_MAX + (unsigned)callees;
	if (!function->named ||
	    (callees > 1 && !is_own_code(paths, at) && caller && !is_own_code(paths, caller)))
		return nearness;
	if (callees == 1)
		return 4 * STEPS_MAX;
	if (!caller || path_function(paths, caller)->module != function->module)
		return 3 * STEPS_MAX + nearness - 1;
	return (function->inlined ? 1 : 2) * STEPS_MAX + nearness - 1;
}

// Steps run from the leaf. Returns the length, and writes the text unless `out` is NULL.
static size_t join_elements(const struct path_element *elements, size_t count, bool cut, char *out)
{
	size_t length = 0;

	for (size_t i = count; i-- > 0;) {
		bool is_gap = elements[i].dropped || (cut && i + 1 == count);
		const char *text = is_gap ? ELLIPSIS : elements[i].text;

		if (is_gap && i + 1 < count && (elements[i + 1].dropped || (cut && i + 2 == count)))
			continue;
		if (out)
			sprintf(out + length, "%s%s", text, i ? SEPARATOR : "");
		length += strlen(text) + (i ? strlen(SEPARATOR) : 0);
	}
	return length;
}

// Of the steps that are dropped, or not, the index of the one with most, or least, worth below `ceiling`.
// 0, which is the leaf, if there is none.
static size_t find_step(const struct path_element *elements, size_t count, bool dropped, unsigned ceiling)
{
	size_t found = 0;

	for (size_t i = 1; i < count; i++)
		if (elements[i].dropped == dropped && elements[i].worth < ceiling &&
		    (!found || (elements[i].worth > elements[found].worth) == dropped))
			found = i;
	return found;
}

// Drops the least worth until the rest fits, then takes back any that still do.
static void fit_elements(struct path_element *elements, size_t count, bool cut, size_t width)
{
	size_t at;

	while (join_elements(elements, count, cut, NULL) > width &&
	       (at = find_step(elements, count, false, UINT_MAX)))
		elements[at].dropped = true;
	for (unsigned ceiling = UINT_MAX; (at = find_step(elements, count, true, ceiling));
	     ceiling = elements[at].worth) {
		elements[at].dropped = false;
		elements[at].dropped = join_elements(elements, count, cut, NULL) > width;
	}
}

// How many functions two paths have in common from their leaves.
static size_t shared_from_leaf(const struct paths *paths, path_id a, path_id b)
{
	const struct path_node *nodes = paths->nodes.items;
	size_t count = 0;

	for (; a && b && nodes[a].function == nodes[b].function; a = nodes[a].caller, b = nodes[b].caller)
		count++;
	return count;
}

char *collapsed_path_text(const struct paths *paths, path_id collapsed, size_t width, const path_id *others,
			  size_t other_count)
{
	struct path_element elements[STEPS_MAX];
	bool is_telling[STEPS_MAX + 1] = {false};
	path_id call_site = collapsed_path_call_site(paths, collapsed);
	size_t count = 0;

	for (size_t i = 0; i < other_count; i++)
		is_telling[MIN(shared_from_leaf(paths, collapsed, others[i]), STEPS_MAX)] = true;
	for (; collapsed && count < STEPS_MAX; collapsed = paths->nodes.items[collapsed].caller, count++) {
		// Code without a name says little without its caller.
		is_telling[count + 1] |=
			count && is_telling[count] && !path_function(paths, collapsed)->named;
		elements[count] = (struct path_element){
			.text = function_text(path_function(paths, collapsed), NAME_WIDTH),
			.worth = count && collapsed == call_site
					 ? 6 * STEPS_MAX
					 : worth_of(paths, collapsed, count, is_telling[count])};
	}
	fit_elements(elements, count, collapsed, width);

	char *text = allocate(join_elements(elements, count, collapsed, NULL) + 1, 1);
	join_elements(elements, count, collapsed, text);
	while (count)
		free(elements[--count].text);
	return text;
}
