// The options that all reading commands share, and loading what they name.
#pragma once

#include <argp.h>

#include "analysis/selection.h"
#include "model/options.h"

struct reading {
	VECTOR(const char *) inputs; // None means dwell.data.
	struct query query;
	struct read_options read;
	bool sums_suffice; // The command never asks when a sample was taken.
	struct arena texts;
};

// An argp child, whose input is a zeroed `struct reading`: set `state->child_inputs[0]` at ARGP_KEY_INIT.
// It takes the keys 'i', 'p' and 0x1000 to 0x10ff, and arguments as further inputs.
extern const struct argp reading_argp;
// The part of that which says how to read a perf.data. Its input is a `struct read_options`.
extern const struct argp read_options_argp;
void reading_free(struct reading *reading);
DEFINE_AUTO_VALUE(reading)

// These show progress, and warn on standard error of a cut recording or an empty selection.
// Loads and merges the inputs.
struct profile *reading_load(const struct reading *reading, struct error *err);
// Loads `path` in their place.
struct profile *reading_load_path(const struct reading *reading, const char *path, struct error *err);
struct selection *reading_select(const struct reading *reading, const struct profile *profile,
				 struct error *err);
