// Outlines and names of functions, shortened to fit a line.
#pragma once

#include "analysis/paths.h"

// "main > ... > step > fdatasync", in about `width` bytes if it can be. Safe to print; the caller frees it.
char *outline_text(const struct paths *paths, path_id outline, size_t width);
// Safe to print, and without C++ parameters or template arguments if they make it longer than `width`.
char *function_text(const struct function *function, size_t width);
