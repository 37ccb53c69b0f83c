// Helps interpreters to name their code and its files.
#include <fcntl.h>

#include "base/number.h"
#include "runtimes/interpreter.h"

void interpreter_copy_text(struct cursor part, char text[INTERPRETER_TEXT_BYTES])
{
	size_t size = MIN(cursor_left(&part), (size_t)INTERPRETER_TEXT_BYTES - 1);

	cursor_read(&part, text, size);
	text[size] = '\0';
}

const char *interpreter_path_in_project(const char *path, int root_fd, const char *marker)
{
	if (*path != '/')
		return path;
	for (const char *slash = strrchr(path, '/'); slash > path; slash = memrchr(path, '/', slash - path)) {
		AUTO_FREE char *file = format_string("%.*s/%s", (int)(slash - path), path, marker);

		if (faccessat(root_fd, file + (root_fd != AT_FDCWD), F_OK, 0) == 0)
			return slash + 1;
	}
	return basename(path);
}
