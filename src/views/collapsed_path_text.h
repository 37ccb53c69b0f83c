// Collapsed paths, shortened to fit a line.
#pragma once

#include "analysis/summary/function_text.h"

// "main > ... > step > fdatasync", in about `width` bytes if it can be. It keeps the call site, and the
// frames that tell it from the other paths. Safe to print; the caller frees it.
char *collapsed_path_text(const struct paths *paths, path_id collapsed, size_t width, const path_id *others,
			  size_t other_count);
