// Series of recordings that are named by their time, of which only the newest may be kept.
#pragma once

#include "base/error.h"
#include "model/profile.h"

// PREFIX.YYYYMMDD-HHMMSS.mmm for now, in UTC. The caller frees it.
char *dated_path(const char *prefix);
// Writes a finished profile to such a file, and returns its path. It leaves no file if it fails.
char *dated_file_write(const char *prefix, const struct profile *profile, struct error *err);

struct kept_files {
	uint32_t limit;       // 0 keeps all.
	VECTOR(char *) paths; // Oldest first, and only with a limit.
};

// Counts a finished file, and deletes the oldest if there are then too many.
void kept_files_add(struct kept_files *kept, const char *path);
void kept_files_free(struct kept_files *kept);
