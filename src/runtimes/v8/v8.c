// V8: takes `JS:*parse /app/a.js:12:3` apart, so that every tier of a function has one name.
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "base/text.h"
#include "runtimes/registry.h"

// The text after V8's kind of code and its mark of the tier; NULL for anything else.
static const char *skip_v8_tier(const char *name)
{
	static const char *const kinds[] = {
		"JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Eval:", "Script:"};

	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (starts_with(name, kinds[i])) {
			name += strlen(kinds[i]);
			return name + strspn(name, "~^+*'");
		}
	return NULL;
}

// Both the function (`get size`) and the path may hold spaces.
static const char *find_path(const char *text)
{
	static const char *const starts[] = {" /", " file:", " node:"};

	for (const char *space = text; (space = strchr(space, ' ')); space++)
		for (size_t i = 0; i < COUNT_OF(starts); i++)
			if (starts_with(space, starts[i]))
				return space;
	return strrchr(text, ' ');
}

// Cuts `:LINE:COLUMN` or `:LINE` off, and returns the line.
static uint32_t cut_position(char *path)
{
	uint64_t line = 0;

	for (int numbers = 0; numbers < 2; numbers++) {
		char *colon = strrchr(path, ':');

		if (!colon || !isdigit((unsigned char)colon[1]) ||
		    !parse_number(colon + 1, 0, UINT32_MAX, &line))
			break;
		*colon = '\0';
	}
	return line;
}

static bool parse_jit_name(const char *name, struct jit_name *storage, struct location *location)
{
	const char *text = skip_v8_tier(name), *path = text ? find_path(text) : NULL;
	char *function = storage->function, *file = storage->file;

	if (!text || !*text)
		return false;
	*location = (struct location){.function = function};
	if (!path) {
		snprintf(function, JIT_NAME_PART_BYTES, "%s", text);
		return true;
	}
	snprintf(file, JIT_NAME_PART_BYTES, "%s", path + 1);
	location->file = file;
	location->line = cut_position(file);
	if (path > text)
		snprintf(function, JIT_NAME_PART_BYTES, "%.*s", (int)(path - text), text);
	else
		snprintf(function, JIT_NAME_PART_BYTES, "(anonymous %.255s:%u)", basename(file),
			 location->line);
	return true;
}

static const struct family_names families[] = {
	{FAMILY_SYSTEM, .binaries = "node nodejs libnode*", .sources = "node:*"},
};

const struct runtime v8_runtime = {
	.name = "Node.js",
	.frame_families = {families, COUNT_OF(families)},
	.file_prefixes = (const char *const[]){"node", "libnode.so", NULL},
	.parse_jit_name = parse_jit_name,
	.jit_names_advice = "run node with --perf-basic-prof --interpreted-frames-native-stack",
};
