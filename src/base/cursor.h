// The bounds-checked, little-endian reader for all untrusted bytes. After a read fails, `failed` stays set
// and later reads give 0, so a parser need check only once.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *bytes;
	size_t size, position;
	bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
	return (struct cursor){.bytes = bytes ? bytes : "", .size = bytes ? size : 0};
}

static inline size_t cursor_left(const struct cursor *in)
{
	return in->size - in->position;
}

static inline void cursor_fail(struct cursor *in)
{
	in->failed = true;
	in->size = in->position;
}

// The next `size` bytes, which may be unaligned, or NULL.
static inline const void *cursor_take(struct cursor *in, uint64_t size)
{
	if (in->failed || size > cursor_left(in)) {
		cursor_fail(in);
		return NULL;
	}
	in->position += size;
	return in->bytes + in->position - size;
}

static inline void cursor_seek(struct cursor *in, uint64_t position)
{
	if (in->failed || position > in->size)
		cursor_fail(in);
	else
		in->position = position;
}

// A cursor over the next `size` bytes.
static inline struct cursor cursor_slice(struct cursor *in, uint64_t size)
{
	struct cursor slice = cursor_over(cursor_take(in, size), size);

	slice.failed = in->failed;
	return slice;
}

static inline void cursor_read(struct cursor *in, void *out, size_t size)
{
	const void *bytes = cursor_take(in, size);

	if (bytes)
		memcpy(out, bytes, size);
	else
		memset(out, 0, size);
}

#define DEFINE_CURSOR_INTEGER(bits)                                                                          \
	static inline uint##bits##_t cursor_u##bits(struct cursor *in)                                       \
	{                                                                                                    \
		uint##bits##_t value;                                                                        \
		cursor_read(in, &value, sizeof(value));                                                      \
		return value;                                                                                \
	}
DEFINE_CURSOR_INTEGER(8)
DEFINE_CURSOR_INTEGER(16)
DEFINE_CURSOR_INTEGER(32)
DEFINE_CURSOR_INTEGER(64)

static inline uint64_t cursor_leb128(struct cursor *in, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor_u8(in);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte & 0x80)
			continue;
		if (is_signed && (byte & 0x40) && shift + 7 < 64)
			value |= UINT64_MAX << (shift + 7);
		return in->failed ? 0 : value;
	}
	cursor_fail(in);
	return 0;
}

static inline uint64_t cursor_uleb(struct cursor *in)
{
	return cursor_leb128(in, false);
}

static inline int64_t cursor_sleb(struct cursor *in)
{
	return (int64_t)cursor_leb128(in, true);
}

// A NUL-terminated string, or "" on failure.
static inline const char *cursor_string(struct cursor *in)
{
	const char *text =
		cursor_take(in, strnlen((const char *)in->bytes + in->position, cursor_left(in)) + 1);

	return text ? text : "";
}
