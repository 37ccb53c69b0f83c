// Starts a command, held before its exec so that it can be recorded from its first instruction.
#pragma once

#include <signal.h>
#include <stdint.h>

#include "base/cleanup.h"
#include "base/error.h"

struct command_options {
	char *const *argv;
	const char *user; // NULL for dwell's own.
	bool output_to_standard_error;
	bool avoids_terminal; // Standard streams that are terminals become /dev/null.
};

// The child keeps dwell's descriptors, limits and signal state as they are now, so call this before changing
// them. It exits without running the command if dwell dies first.
// If it is the command that cannot be run, `*status` becomes 126 or 127, as in a shell.
struct command *command_hold(const struct command_options *options, int *status, struct error *err);
// Never signals a command that has been released.
void command_free(struct command *command);
DEFINE_AUTO(command)

// The path of the file that a command's first word runs, which the caller frees; or NULL.
char *command_find_program(const char *name);

int32_t command_pid(const struct command *command);
// Returns once the exec has happened or failed.
bool command_release(struct command *command, int *status, struct error *err);
// Reaps any adopted orphans, but leaves the command a zombie, so that its last figures can be read.
bool command_has_ended(struct command *command);
void command_signal(const struct command *command, int signal);
// Waits, and gives the exit status, or 128 plus the signal that ended it.
int command_reap(struct command *command);
