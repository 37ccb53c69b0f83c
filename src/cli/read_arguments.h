// The options that all reading commands share, and loading what they name.
#pragma once

#include <argp.h>

#include "analysis/selection/selection.h"
#include "model/options.h"

struct read_arguments {
	VECTOR(const char *) inputs; // None means dwell.data.
	struct query query;
	struct read_options read;
	bool sums_suffice;   // The command never asks when a sample was taken.
	bool shares_suffice; // It shows only shares of the whole, so a large recording may be thinned.
	struct arena texts;
};

// An argp child, whose input is a zeroed `struct read_arguments`: set `state->child_inputs[0]` at
// ARGP_KEY_INIT. It takes the keys 'i', 'p' and 0x1000 to 0x10ff, and arguments as further inputs.
extern const struct argp read_arguments_argp;
// The part of that which says how to read a perf.data. Its input is a `struct read_options`.
extern const struct argp read_options_argp;
void read_arguments_free(struct read_arguments *read_arguments);
DEFINE_AUTO_VALUE(read_arguments)

// These show progress, and warn on standard error of a cut recording or an empty selection.
// Loads and merges the inputs.
struct profile *read_arguments_load(const struct read_arguments *read_arguments, struct error *err);
// Loads `path` in their place.
struct profile *read_arguments_load_path(const struct read_arguments *read_arguments, const char *path,
					 struct error *err);
struct selection *read_arguments_select(const struct read_arguments *read_arguments,
					const struct profile *profile, struct error *err);
