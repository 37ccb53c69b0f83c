// Drops the least telling parts of a path or a name until it fits.
#include "cli/outline_text.h"

#include <limits.h>

#include "base/number.h"
#include "base/text.h"

enum {
	STEPS_MAX = 256, // Of an outline's text. A longer one loses its root.
	NAME_WIDTH = 48, // Within an outline's text.
};

#define SEPARATOR " > "
#define ELLIPSIS "..."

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
