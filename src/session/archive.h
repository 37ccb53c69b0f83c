// Keeps a live session on disk: in one file, or in a new one for each interval.
#pragma once

#include "session/session.h"

struct archive_options {
	const char *path;
	uint64_t rotate_ns; // 0 for one file. Otherwise each is named PATH.YYYYMMDD-HHMMSS.mmm, in UTC.
	uint32_t keep;      // How many finished files to leave, of those that this run wrote; 0 for all.
};

// Creates the first file. `catalog` and `info` must outlive the archive.
struct archive *archive_open(const struct archive_options *options, const struct catalog *catalog,
			     const struct profile_info *info, struct error *err);
void archive_free(struct archive *archive);
DEFINE_AUTO(archive)

struct profile_sink archive_sink(struct archive *archive);
// Call it after each round of the session. It flushes and rotates when they are due.
bool archive_keep_up(struct archive *archive, struct session *session, struct error *err);
// The last flush, after the session has finished.
bool archive_close(struct archive *archive, struct error *err);
// For a recording that never began: puts back the file that it replaced.
void archive_abandon(struct archive *archive);

// The current file, and its size so far.
const char *archive_path(const struct archive *archive);
uint64_t archive_bytes(const struct archive *archive);
