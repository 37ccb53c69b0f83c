// Puts a short form of the file into each name, so that two functions called `get` stay apart.
#include "runtimes/v8/names.h"

#include <string.h>

#include "base/text.h"

const char *v8_script_path(const char *script_name)
{
	static const char scheme[] = "file://";

	return script_name + (starts_with(script_name, scheme) ? strlen(scheme) : 0);
}

// Leaves out where the program is installed, so that recordings of two releases can be compared.
static const char *shorten(const char *path)
{
	static const char packages[] = "/node_modules/";
	const char *file = strrchr(path, '/'), *package = NULL;

	for (const char *found = path; (found = strstr(found, packages)); found++)
		package = found + strlen(packages);
	if (package)
		return package;
	if (*path != '/')
		return path;
	// An index is known by its folder.
	if (file > path && starts_with(file, "/index."))
		file = memrchr(path, '/', (size_t)(file - path));
	return file + 1;
}

void v8_format_name(char *text, size_t size, const char *function, const char *path, uint32_t line)
{
	const char *file = path ? shorten(path) : "eval";

	if (*function)
		snprintf(text, size, "%.1024s (%.1024s)", function, file);
	else
		snprintf(text, size, "(anonymous %.1024s:%u)", file, line);
}
