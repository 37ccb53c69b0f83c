// Writes one named stack, leaf first, for `stacks` and `trace`.
#pragma once

#include "analysis/selection/call_paths.h"
#include "base/json.h"
#include "views/terminal.h"

// A line a function, with its source line or else its binary.
void frames_print(FILE *out, const struct palette *colour, struct paths *paths, stack_id stack);
// The members "stack" and "kernel_frames", which says how many of its first names are the kernel's.
void frames_write_json(struct json *json, struct paths *paths, stack_id stack);
