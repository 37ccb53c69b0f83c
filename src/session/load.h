// Opens recordings of either format as one finished profile.
#pragma once

#include "base/error.h"
#include "base/progress.h"
#include "model/options.h"
#include "model/profile.h"

struct load_options {
	struct read_options read;
	struct progress progress;
};

// Reads a dwell.data or a perf.data, told apart by content. "-" is standard input.
struct profile *load_profile(const char *path, const struct load_options *options, struct error *err);
// Reads at least one, and merges them: pieces of one run join up, and other runs lie side by side.
struct profile *load_profiles(const char *const *paths, size_t count, const struct load_options *options,
                              struct error *err);
