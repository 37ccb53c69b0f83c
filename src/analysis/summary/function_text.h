// Names as the verdict and the report's rows give them. The caller frees each.
#pragma once

#include "analysis/selection/call_paths.h"

#define ELLIPSIS "..."

// Safe to print, and without C++ parameters or template arguments if they make it longer than `width`.
char *function_text(const struct function *function, size_t width);
// `pool-*` for `pool-12`.
char *name_pattern(const char *name);
