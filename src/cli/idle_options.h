// --idle and --not-idle, and their defaults from the configuration.
#pragma once

#include <argp.h>

#include "analysis/selection/query.h"
#include "base/arena.h"

// An argp child, whose input is a `struct read_arguments`. It takes the keys 0x1080 and 0x1081.
extern const struct argp idle_options_argp;

// Fills in the patterns that the query lacks. `texts` keeps them.
void idle_options_take_defaults(struct query *query, struct arena *texts);
