// Paths cut down to what tells a person where the program was. An outline is itself a path: it has no
// kernel side and no start-up frames, recursion shows once, and a run of addresses is one `[libfoo.so]`.
#pragma once

#include "analysis/paths.h"

// Start with `struct outlines outlines = {.paths = paths}`.
struct outlines {
	struct paths *paths;
	VECTOR(path_id) of_path;
	VECTOR(path_id) pending;
};

void outlines_free(struct outlines *outlines);
DEFINE_AUTO_VALUE(outlines)

// Never 0. A path with no user side gives its innermost frame that is not the scheduler's.
path_id outline_of(struct outlines *outlines, path_id path);

// The outline up to the function by which the program entered the C library: `pthread_cond_wait`, and not
// the helpers under it.
path_id outline_library_entry(const struct paths *paths, path_id outline);
// The caller that best says what a call was for: the entry into the library that made it, or else the
// nearest one with a name. 0 if there is none.
function_id outline_purpose(const struct paths *paths, path_id outline);
