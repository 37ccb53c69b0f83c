// The few lines that end `dwell record`.
#pragma once

#include "session/session.h"

struct record_outcome {
	const char *path; // Of the last file.
	uint64_t file_bytes;
	const char *rotated_prefix; // NULL without --rotate.
	struct losses earlier;
};

// `head` has the recording's catalog and info. Its threads and spans are read back from the file.
void print_record_summary(const struct profile *head, const struct record_outcome *outcome);
