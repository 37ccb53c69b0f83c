// The files that a reading command is given.
#pragma once

#include "analysis/selection/query.h"
#include "session/load.h"

// Loads one, with a warning if it is incomplete.
struct profile *inputs_load_one(const char *path, const struct load_options *options, struct error *err);
// Loads and merges several. Warns of each that is incomplete, repeated, empty or without the query's event.
struct profile *inputs_merge(const char *const *paths, size_t count, const struct load_options *options,
			     const struct query *query, struct error *err);

// After a path, a shell pattern for its rotated files that leaves out its .old and .html.
#define ROTATED_PATTERN ".2*"

// Where the ".DATE-TIME" that --rotate adds begins in `name`, or NULL.
const char *rotation_stamp(const char *name);
// Whether --rotate has written files for this path.
bool has_rotated_files(const char *path);
