// Joins a process's arguments with spaces, as `ps` does.
#include "os/command_line.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/number.h"
#include "os/procfs.h"

enum { ARGUMENT_BYTES_MAX = 8 << 20 }; // exec allows 6 MiB.

// A title is padded to the length of the arguments that it replaced, with NULs or with spaces.
static bool is_blank(char byte)
{
	return !byte || byte == ' ' || (byte >= '\t' && byte <= '\r');
}

// The rest goes too, as a shell's script may quote the value in any way.
size_t command_line_public_length(const char *argument, size_t length)
{
	const char *name = memmem(argument, length, SECRET_VARIABLE_PREFIX, strlen(SECRET_VARIABLE_PREFIX));
	const char *sign = name ? memchr(name, '=', length - (size_t)(name - argument)) : NULL;

	return sign ? (size_t)(sign + 1 - argument) : length;
}

static char *join(const char *bytes, size_t size)
{
	while (size && is_blank(bytes[size - 1]))
		size--;

	char *text = allocate(size + 1, 1);

	for (size_t start = 0, used = 0; start < size;) {
		size_t length = strnlen(bytes + start, size - start);
		size_t end = start + command_line_public_length(bytes + start, length);

		for (size_t i = start; i < end; i++)
			text[used++] = is_blank(bytes[i]) ? ' ' : bytes[i];
		start += length + 1;
		if (start <= size)
			text[used++] = ' ';
	}
	return text;
}

static bool ends_in_secret(const char *bytes, size_t size)
{
	const char *separator = memrchr(bytes, '\0', size), *last = separator ? separator + 1 : bytes;
	size_t length = (size_t)(bytes + size - last);

	return command_line_public_length(last, length) < length;
}

// Where what may be shown of the half after a cut begins. That half may open with the rest of a secret, whose
// name came before the cut or was lost in it.
static size_t resume_after_cut(const char *bytes, size_t cut, size_t size)
{
	size_t at = cut;

	if (ends_in_secret(bytes, cut))
		at += strnlen(bytes + cut, size - cut);
	while (at < size && !is_blank(bytes[at]))
		at++;
	return MIN(at + 1, size);
}

char *command_line_format(const char *bytes, size_t size, bool is_cut)
{
	size_t start_size = is_cut ? size / 2 : size;
	size_t end_offset = is_cut ? resume_after_cut(bytes, start_size, size) : size;
	AUTO_FREE char *start = join(bytes, start_size);
	AUTO_FREE char *end = join(bytes + end_offset, size - end_offset);

	if (is_cut && (*start || *end))
		return format_string("%s ...%s%s", start, *end ? " " : "", end);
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
