// A process's command line, or the title that it has written over it, as one line of text.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Of a longer one the two ends are kept, as a compiler's file or Java's main class comes after many options.
enum { COMMAND_LINE_BYTES = 4096 };

// The variables with dwell's own credentials. `sudo` and `env` have them among their arguments, so their
// values are left out of every command line.
#define SECRET_VARIABLE_PREFIX "DWELL_PUSH_"

// How much of an argument comes before such a value.
size_t command_line_public_length(const char *argument, size_t length);

// A new string from arguments that each end in a NUL, or NULL if all are empty. With `is_cut`, the two halves
// of `bytes` are the two ends of something longer.
char *command_line_format(const char *bytes, size_t size, bool is_cut);
// The same from /proc. NULL for a kernel thread, in the middle of an exec, and once the thread has exited.
char *command_line_read(int32_t pid, int32_t tid);
