// The few lines that end `dwell record`.
#pragma once

#include <stdio.h>

#include "model/profile.h"

// The split of time, where most of it went, and the share of whole stacks. Each line begins "dwell: ".
void report_print_summary(FILE *out, const struct profile *profile);
