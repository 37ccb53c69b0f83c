// Streams a perf.data into a recording.
#pragma once

#include "session/load.h"

// Creates `output` only once `path` has opened, and removes it again on failure.
bool import_perf_data(const char *path, const char *output, const struct load_options *options,
		      struct catalog *catalog, struct profile_info *info, struct error *err);
