// Sorts frames into families by their names. Nothing else in dwell knows what a function's name means.
#pragma once

#include "analysis/selection/call_paths.h"
#include "model/frame_family.h"

// The function at the end of the path. Each is worked out once.
family_set families_of_path(const struct paths *paths, path_id path);
family_set families_of_syscall(const char *name);
// For a thread's name.
family_set families_of_words(const char *name);
// Those among `wanted` that a function of the kernel is in. The fewer are wanted, the quicker it is.
family_set families_of_kernel_function(const char *name, family_set wanted);
// `list` is as in struct family_names.
bool function_is_listed(const struct function *function, const char *list);
