// Tells which binaries are interpreters.
#include "runtimes/interpreter.h"

#include <fcntl.h>

#include "base/text.h"
#include "runtimes/registry.h"

static bool is_named_as_interpreter(const char *path)
{
	const struct runtime *runtime = runtime_of_path(path);

	return runtime && runtime->interpreter;
}

bool interpreter_may_be_in(const char *path)
{
	return *path == '/' && (!strstr(basename(path), ".so") || is_named_as_interpreter(path));
}

// As in "#!/usr/bin/python3" and "#!/usr/bin/env python3".
static bool is_script_for_interpreter(const char *path)
{
	char line[256] = ""; // As much as the kernel reads of it.
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	if (fd < 0 || pread(fd, line, sizeof(line) - 1, 0) < 0 || !starts_with(line, "#!"))
		return false;
	line[strcspn(line, "\n")] = '\0';
	for (char *rest = line + strlen("#!"), *word; (word = strsep(&rest, " \t"));)
		if (is_named_as_interpreter(word))
			return true;
	return false;
}

bool interpreter_may_run(const char *command)
{
	if (is_named_as_interpreter(command))
		return true;
	if (strchr(command, '/'))
		return is_script_for_interpreter(command);

	AUTO_FREE char *folders = copy_string(getenv("PATH") ?: "");

	for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
		AUTO_FREE char *path = format_string("%s/%s", *folder ? folder : ".", command);

		if (access(path, X_OK) == 0)
			return is_script_for_interpreter(path);
	}
	return false;
}

static const struct interpreter *interpreter_of(struct binary *binary)
{
	static char none; // Stands in the slot of a binary that is no interpreter.
	struct binary_slot *slot = binary_slot(binary, BINARY_SLOT_INTERPRETER);
	struct interpreter found;

	if (slot->state)
		return slot->state == &none ? NULL : slot->state;
	bool is_candidate = interpreter_may_be_in(binary_path(binary));

	// A file that is out of reach now may be had later, through another process.
	if (is_candidate && !binary_load(binary))
		return NULL;
	slot->state = &none;
	if (!is_candidate || binary_architecture(binary) != ARCHITECTURE_NATIVE ||
	    !runtimes_recognise_interpreter(binary, &found))
		return NULL;
	*slot = (struct binary_slot){memcpy(NEW(struct interpreter), &found, sizeof(found)), free};
	return slot->state;
}

struct loaded_interpreter interpreter_in_mapping(const struct mapping *mapping)
{
	const struct interpreter *interpreter =
		mapping && mapping->binary ? interpreter_of(mapping->binary) : NULL;
	uint64_t file_offset;

	if (!interpreter ||
	    !binary_address_to_offset(mapping->binary, interpreter->loop.start, &file_offset) ||
	    file_offset - mapping->file_offset >= mapping->end - mapping->start)
		return (struct loaded_interpreter){0};
	return (struct loaded_interpreter){interpreter, mapping->binary,
					   mapping->start + (file_offset - mapping->file_offset) -
						   interpreter->loop.start};
}

struct loaded_interpreter interpreter_in_space(struct address_space space)
{
	struct loaded_interpreter loaded = {0};

	for (size_t i = 0; i < space.count && !loaded.interpreter; i++)
		loaded = interpreter_in_mapping(&space.mappings[i]);
	return loaded;
}
