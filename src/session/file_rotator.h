// Writes each segment to a file. The disk is used from a thread of its own, so a slow one delays no
// recording.
#pragma once

#include "session/segment.h"

struct file_rotator_options {
	const char *path;
	bool rotates;  // Each file is then named PATH.YYYYMMDD-HHMMSS.mmm, in UTC.
	uint32_t keep; // How many finished files to leave, of those that this run wrote; 0 for all.
};

// Creates the first file. `catalog` and `info` are the session's, and must outlive the rotator.
struct file_rotator *file_rotator_open(const struct file_rotator_options *options,
				       const struct catalog *catalog, const struct profile_info *info,
				       struct error *err);
void file_rotator_free(struct file_rotator *rotator);
DEFINE_AUTO(file_rotator)

struct segment_consumer file_rotator_consumer(struct file_rotator *rotator);
// False once any file could not be written.
bool file_rotator_check(const struct file_rotator *rotator, struct error *err);
// After the last segment: waits until everything is written.
bool file_rotator_close(struct file_rotator *rotator, struct error *err);
// For a recording that never began: puts back the file that it replaced.
void file_rotator_abandon(struct file_rotator *rotator);

// The newest file, and its size so far.
const char *file_rotator_path(const struct file_rotator *rotator);
uint64_t file_rotator_bytes(const struct file_rotator *rotator);
// Once closed: the catalog and info of that file.
const struct profile *file_rotator_last_segment(const struct file_rotator *rotator);
