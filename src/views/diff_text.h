// A comparison of two recordings, for people: the changes, then the totals.
#pragma once

#include <stdio.h>

#include "analysis/diff/diff.h"

void diff_print(FILE *out, const struct diff *diff);
