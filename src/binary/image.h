// A file's bytes in memory, safe to read even if the file is cut short meanwhile.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

// Half of the kernel's default limit on a process's mappings.
enum { IMAGE_COUNT_MAX = 32768 };

// A zeroed one is empty. The bytes are private and writable, as libelf edits headers in place.
struct image {
	uint8_t *bytes;
	size_t size;
	struct image_guard *guard; // NULL where no file is behind the bytes.
};

bool image_map(struct image *image, int fd, size_t size, struct error *err);
bool image_copy(struct image *image, const void *bytes, size_t size, struct error *err);
void image_free(struct image *image);

// Whether a read has gone past the file's new end, and found zeros.
bool image_was_cut(const struct image *image);
// Replaces the file's pages with copies at the same addresses.
void image_detach(struct image *image);
// Drops resident pages of the file.
void image_rest(struct image *image);
