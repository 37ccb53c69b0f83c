// Parses -p and --children, which `record`, `trace` and `stacks` share.
#pragma once

#include "cli/record_options.h"

// An argp child for --children, with a `struct record_arguments` as input. Once all is parsed, it completes
// the target and says on standard error what will be missing from it.
extern const struct argp children_option_argp;

// Adds a list of PIDs and names, with commas between them, to the target.
void attach_options_add(struct record_arguments *arguments, const char *list, const struct argp_state *state);
