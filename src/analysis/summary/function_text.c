// Shortens the names of functions and threads.
#include "analysis/summary/function_text.h"

#include <ctype.h>

#include "base/number.h"
#include "base/text.h"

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
	char *text = text_safe(function->plain_name, NULL);

	width = MAX(width, 2 * sizeof(ELLIPSIS));
	// An interpreted function gives up its file first.
	if (strlen(text) > width && function->is_of_interpreter && function->kind == FUNCTION_JIT &&
	    strstr(text, " ("))
		*strstr(text, " (") = '\0';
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

char *name_pattern(const char *name)
{
	char *pattern = allocate(strlen(name) + 1, 1), *end = pattern;

	for (; *name; name++) {
		if (!isdigit((unsigned char)*name))
			*end++ = *name;
		else if (end == pattern || end[-1] != '*')
			*end++ = '*';
	}
	return pattern;
}
