// A file's bytes in memory, safe to read even if the file is cut short meanwhile.
#pragma once

#include <stdatomic.h>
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
	atomic_uint *owners;       // NULL until it is shared.
};

bool image_map(struct image *image, int fd, uint64_t offset, size_t size, struct error *err);
bool image_copy(struct image *image, const void *bytes, size_t size, struct error *err);
// A second owner of the same bytes, which another thread may use and free.
struct image image_share(struct image *image);
void image_free(struct image *image);

// Whether a read has gone past the file's new end, and found zeros.
bool image_was_cut(const struct image *image);
// Replaces the file's pages with copies at the same addresses. Only before it is shared.
void image_detach(struct image *image);
// Drops resident pages of the file.
void image_rest(struct image *image);
