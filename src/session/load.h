// Opens recordings of either format as one finished profile.
#pragma once

#include "base/error.h"
#include "base/progress.h"
#include "model/options.h"
#include "session/session.h"
#include "sources/perfdata/perfdata.h"

struct load_options {
	struct read_options read;
	struct progress progress;
	bool sums_suffice;  // A perf.data's samples may be added up by stack, which loses their times.
	size_t samples_max; // A recording with more is thinned as it is read. 0 for no limit.
};

// Reads a dwell.data or a perf.data, told apart by content. "-" is standard input.
// The error's code is ENODATA for a file that is empty, or cut before anything that could be shown.
struct profile *load_profile(const char *path, const struct load_options *options, struct error *err);

// The steps of that, for a caller that streams. Opening reads the magic; close it even if that fails.
bool load_open(const char *path, const struct load_options *options, struct perfdata_input *input,
	       struct error *err);
void load_close(struct perfdata_input *input);
struct session_options load_session_options(const struct perfdata_input *input);
// Puts the input's name before the message.
void load_blame(const char *path, struct error *err);
