// Fetches files by build ID from the servers in DEBUGINFOD_URLS.
#pragma once

#include "base/progress.h"
#include "binary/binary.h"

// For all downloads together, until debuginfod_renew(). DEBUGINFOD_MAXTIME, in seconds, replaces it.
enum { DEBUGINFOD_SECONDS_MAX = 30 };

// NULL where no server is set. Nothing is loaded or contacted until the first fetch.
struct debuginfod *debuginfod_new(struct progress progress);
void debuginfod_free(struct debuginfod *servers);
// For each segment of a long run: forgets the last problem, and every ten minutes allows the full time again.
void debuginfod_renew(struct debuginfod *servers);

// A loaded file with this ID, which the caller frees, or NULL. `servers` may be NULL. `name` is for progress.
struct binary *debuginfod_fetch_debug_file(struct debuginfod *servers, const struct build_id *id,
					   const char *name);
// Loads a binary whose own file is gone.
bool debuginfod_restore(struct debuginfod *servers, struct binary *binary);

// Why files that the servers may have were not fetched, or NULL.
const char *debuginfod_problem(const struct debuginfod *servers);
