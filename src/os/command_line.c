// Joins a process's arguments with spaces, as `ps` does.
#include "os/command_line.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/memory.h"
#include "os/procfs.h"

enum { ARGUMENT_BYTES_MAX = 8 << 20 }; // exec allows 6 MiB.

// A title is padded to the length of the arguments that it replaced, with NULs or with spaces.
static bool is_blank(char byte)
{
	return !byte || byte == ' ' || (byte >= '\t' && byte <= '\r');
}

static bool begins_with_secret_variable(const char *bytes, size_t size)
{
	size_t length = strlen(SECRET_VARIABLE_PREFIX);

	return size >= length && memcmp(bytes, SECRET_VARIABLE_PREFIX, length) == 0;
}

static char *join(const char *bytes, size_t size)
{
	while (size && is_blank(bytes[size - 1]))
		size--;

	char *text = allocate(size + 1, 1);
	bool names_secret = false,
	     is_secret = false; // Until the argument's end: a shell's script may quote a value.

	for (size_t i = 0, used = 0; i < size; i++) {
		if (!bytes[i])
			names_secret = is_secret = false;
		if (is_secret)
			continue;
		text[used++] = is_blank(bytes[i]) ? ' ' : bytes[i];
		names_secret |= begins_with_secret_variable(bytes + i, size - i);
		is_secret = names_secret && bytes[i] == '=';
	}
	return text;
}

char *command_line_format(const char *bytes, size_t size, bool is_cut)
{
	size_t start_size = is_cut ? size / 2 : size;
	AUTO_FREE char *start = join(bytes, start_size);
	AUTO_FREE char *end = join(bytes + start_size, size - start_size);

	if (*end)
		return format_string("%s ... %s", start, end);
	return *start ? TAKE(start) : NULL;
}

char *command_line_read(int32_t pid, int32_t tid)
{
	AUTO_CLOSE int fd = procfs_open(pid, tid, "cmdline");
	size_t size = 0, half = COMMAND_LINE_BYTES / 2;
	AUTO_FREE char *bytes = fd < 0 ? NULL : file_read_all(fd, ARGUMENT_BYTES_MAX, &size, NULL);

	if (!bytes)
		return NULL;
	if (size <= COMMAND_LINE_BYTES)
		return command_line_format(bytes, size, false);
	memmove(bytes + half, bytes + size - half, half);
	return command_line_format(bytes, COMMAND_LINE_BYTES, true);
}
