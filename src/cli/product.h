// Creates the file that a reading command writes.
#pragma once

#include <stdio.h>

#include "cli/reading.h"

// Fails if writing `output` would replace `input`.
bool product_spares(const char *input, const char *output, struct error *err);
// As output_create(), but refuses to replace a recording that is being read.
FILE *product_create(const struct reading *reading, const char *path, struct error *err);
