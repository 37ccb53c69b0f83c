// Leaves an interpreter's own native frames out of a path, for people who read the interpreted code.
#pragma once

#include "analysis/selection/call_paths.h"

// Whether it is native code of a binary whose interpreted frames the profile has.
static inline bool is_interpreters_own(const struct paths *paths, const struct function *function)
{
	return function->is_of_interpreter && function->kind == FUNCTION_USER && !paths->shows_native;
}

// Extensions and libraries stay, and so does the innermost user frame if it has a name. A path without
// interpreted frames stays whole. This may add paths.
path_id path_fold_interpreter(struct paths *paths, path_id path);
// The same, but without that innermost frame, which would scatter one function's time over many rows.
path_id path_fold_interpreter_and_leaf(struct paths *paths, path_id path);
