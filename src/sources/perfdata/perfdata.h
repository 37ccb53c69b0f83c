// The source that reads a perf.data, in its file or pipe form.
#pragma once

#include "sources/source.h"

enum { PERFDATA_MAGIC_BYTES = 8 };

// Also true for the forms that perfdata_source_open() can only explain, such as a big-endian file.
bool perfdata_has_magic(const uint8_t magic[PERFDATA_MAGIC_BYTES]);

struct perfdata_input {
	int fd; // A file or a pipe, from which `magic` has been read. The caller closes it, after the source.
	uint8_t magic[PERFDATA_MAGIC_BYTES];
	int directory_fd; // The directory that holds it as `data`, from `--kcore` or `--threads`; else -1.
	struct read_options read;
	struct progress progress;
};

struct source *perfdata_source_open(const struct perfdata_input *input, struct error *err);
