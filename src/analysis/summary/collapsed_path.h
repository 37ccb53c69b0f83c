// Paths cut down to what tells a person where the program was. A collapsed path is itself a path: it has no
// kernel side and no start-up frames, recursion shows once, and a run of addresses is one `[libfoo.so]`.
#pragma once

#include "analysis/selection/call_paths.h"

// Start with `struct collapsed_paths collapsed paths = {.paths = paths}`.
struct collapsed_paths {
	struct paths *paths;
	VECTOR(path_id) of_path;
	VECTOR(path_id) pending;
};

void collapsed_paths_free(struct collapsed_paths *collapsed_paths);
DEFINE_AUTO_VALUE(collapsed_paths)

// Never 0. A path with no user side gives its innermost frame that is not the scheduler's.
path_id collapsed_path_of(struct collapsed_paths *collapsed_paths, path_id path);

// The collapsed path up to the function by which the program entered the C library: `pthread_cond_wait`, and
// not the helpers under it.
path_id collapsed_path_library_entry(const struct paths *paths, path_id collapsed);

// Where a wait was, as a collapsed path that ends at the library entry. A stripped program's last few frames
// stay addresses, since nothing else would tell its waits apart.
path_id collapsed_path_of_wait(struct collapsed_paths *collapsed_paths, path_id path);
// The node that best says what a call was for: the program's own call site, or where that is in a library of
// the program's, the entry into it. Without own code, the nearest caller with a name. 0 if there is none.
path_id collapsed_path_call_site(const struct paths *paths, path_id collapsed);
