// The few lines that end `dwell record`.
#pragma once

#include "session/session.h"

struct record_outcome {
	const char *path; // Of the last file.
	uint64_t file_bytes;
	const char *rotated_prefix; // NULL without --rotate.
	struct losses earlier;
	bool shows_native;
};

// `head` has the recording's catalog and info. Its threads and intervals are read back from the file.
void print_record_summary(const struct profile *head, const struct record_outcome *outcome);
// For a name such as x.html: says that the file is a recording, and how to get what the name suggests.
void warn_if_named_like_export(const char *path);
