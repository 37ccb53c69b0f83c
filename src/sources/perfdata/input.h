// The bytes of a file, mapped, or of a pipe, through a buffer.
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/vector.h"
#include "binary/file_image.h"
#include "sources/perfdata/readahead.h"

enum {
	// The most that a pipe's buffer holds. Only the formats of tracepoints come near it.
	INPUT_PEEK_MAX = 64 << 20
};

struct input {
	int fd;
	bool owns_fd;
	struct cursor window; // What is at hand and has not been skipped.
	uint64_t window_offset;
	int read_errno;

	struct image image;
	struct cursor mapping; // Over the image. Empty for a pipe.
	struct pager *pager;   // NULL for a pipe.
	size_t sharers;

	VECTOR(uint8_t) buffer;
};

// `start` is what has been read from `fd` already. `sharers` is as for pager_new().
void input_open(struct input *input, int fd, const void *start, size_t start_size, size_t sharers);
// A second reader of a mapped input, which must outlive it, from that offset on.
void input_open_view(struct input *view, const struct input *input, size_t offset);
void input_free(struct input *input);

static inline bool input_is_mapped(const struct input *input)
{
	return input->mapping.size;
}

// What lay past the file's new end then reads as zeros.
static inline bool input_has_shrunk(const struct input *input)
{
	return image_was_cut(&input->image);
}

static inline uint64_t input_offset(const struct input *input)
{
	return input->window_offset + input->window.position;
}

// Copies the rest of a pipe to a temporary file, and maps that. Offsets in it begin at 0.
bool input_spool(struct input *input, struct error *err);

// The next `size` bytes, or NULL if the input ends first. A pipe's stay in place until the next call.
const uint8_t *input_peek(struct input *input, uint64_t size);

// Whether mapped bytes that were found earlier are all still there, as the file may have changed since.
bool input_still_holds(const struct input *input, const void *bytes, size_t size);
