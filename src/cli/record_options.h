// The options that `record`, `trace` and `stacks` share.
#pragma once

#include <argp.h>

#include "base/vector.h"
#include "os/procfs_parse.h"
#include "session/recording.h"

struct record_arguments {
	struct recording_options options;
	const char *output; // NULL where -o was not given.
	bool quiet;
	bool has_frequency, has_wakers_choice; // They were given, so no other option's default replaces them.
	VECTOR(const char *) events; // The names given to -e, which each command uses in its own way.

	pid_list pids;
	pid_list tree_roots; // Those that were found by name.
	bool children;
	VECTOR(char *) strings; // Owned.
};

void record_arguments_free(struct record_arguments *arguments);
DEFINE_AUTO_VALUE(record_arguments)

// Two argp children, whose input is a zeroed `struct record_arguments`. They start it off with the user's
// configured defaults.
// How stacks are taken.
extern const struct argp stack_options_argp;
// That, and all else about a recording. Parse with ARGP_IN_ORDER: it takes the first plain argument and all
// after it as the command. It does not define -e; pass its value to the call below.
extern const struct argp record_argp;
// A sibling of that for `record` and `top`, with the same input: -e, -c, --syscalls and --requests.
extern const struct argp extra_events_argp;

// Adds a list with commas to `events`.
void record_arguments_add_events(struct record_arguments *arguments, const char *list);
