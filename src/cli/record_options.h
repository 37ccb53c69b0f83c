// The options that `record` and `trace` share.
#pragma once

#include <argp.h>

#include "base/vector.h"
#include "session/recording.h"

struct record_arguments {
	struct recording_options options;
	const char *output; // NULL where -o was not given.
	bool quiet;
	VECTOR(const char *) events; // The names given to -e, which each command uses in its own way.

	VECTOR(int32_t) pids;
	VECTOR(char *) strings; // Owned.
};

// Fills in the built-in defaults, then the user's configured ones.
bool record_arguments_init(struct record_arguments *arguments, struct error *err);
void record_arguments_free(struct record_arguments *arguments);
DEFINE_AUTO_VALUE(record_arguments)

// An argp child whose input is a `struct record_arguments`. Parse with ARGP_IN_ORDER: it takes the first
// plain argument and all after it as the command. It does not define -e; pass its value to the call below.
extern const struct argp record_argp;

// Adds a list with commas to `events`.
void record_arguments_add_events(struct record_arguments *arguments, const char *list);
// Adds a list of PIDs with commas to the target. False if one is not a number.
bool record_arguments_add_pids(struct record_arguments *arguments, const char *list);

// An option's value, or a usage error that names the option. A bare time is in `unit_ns`.
uint64_t option_number(struct argp_state *state, const char *option, const char *text, uint64_t least,
		       uint64_t most);
uint64_t option_time(struct argp_state *state, const char *option, const char *text, uint64_t unit_ns,
		     bool zero_is_valid);
