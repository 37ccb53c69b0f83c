// A comparison of two recordings, for programs and as a page. `paths` are the recordings' file names.
#pragma once

#include <stdio.h>

#include "analysis/diff/diff.h"

void diff_write_json(FILE *out, const struct diff *diff, const char *const paths[SIDE_COUNT]);
bool diff_write_html(FILE *out, const struct diff *diff, const char *const paths[SIDE_COUNT],
		     struct error *err);
