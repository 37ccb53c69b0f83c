// Command lines, cut down to what tells one process from another. The caller frees each text.
#pragma once

#include <stddef.h>

// `postgres: checkpointer` for a title that a process gave itself in that form; otherwise NULL.
char *command_role(const char *command);
// The command in about `width` bytes. If it is longer, the program and the files that it names but `sibling`
// does not, which is another command line of the same program or "". `name` is the process's.
char *command_text(const char *name, const char *command, const char *sibling, size_t width);
