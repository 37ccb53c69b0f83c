// Creates the file that a reading command writes.
#pragma once

#include <stdio.h>

#include "cli/read_arguments.h"

// Fails if writing `output` would replace `input`.
bool output_guard_check(const char *input, const char *output, struct error *err);
// As output_create(), but refuses to replace a recording that is being read.
FILE *output_guard_create(const struct read_arguments *read_arguments, const char *path, struct error *err);
