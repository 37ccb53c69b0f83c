// Writes a recording as it is made. The format is in docs/internals/file-format.md.
#pragma once

#include "base/error.h"
#include "model/profile.h"

// `fd`, `catalog` and `info` are borrowed. Nothing is written before the first flush.
struct store_writer *store_writer_new(int fd, const struct catalog *catalog, const struct profile_info *info);

// Takes a file's bytes in order, in place of a descriptor. They last only for the call.
struct store_output {
	void (*append)(void *context, const void *bytes, size_t size);
	void *context;
};

struct store_writer *store_writer_new_into(struct store_output output, const struct catalog *catalog,
					   const struct profile_info *info);
// For when the catalog and the info have moved into this profile.
void store_writer_follow(struct store_writer *writer, const struct profile *profile);
// Does not flush.
void store_writer_free(struct store_writer *writer);
DEFINE_AUTO(store_writer)

// Buffers what it receives, and writes it out by itself when there is much.
struct profile_sink store_writer_sink(struct store_writer *writer);

// Appends what is new in the catalog, the current info, and all that is buffered. Set `info->finished`
// before the last one. After a failed write nothing more is written, and every flush gives that error.
bool store_writer_flush(struct store_writer *writer, struct error *err);

bool store_write_profile(int fd, const struct profile *profile, struct error *err);
