// A growing run of bytes, for writing binary formats. A zeroed one is empty.
#pragma once

#include <stdint.h>

#include "base/vector.h"

typedef VECTOR(uint8_t) byte_vector;

// Unsigned LEB128, which protocol buffers call a varint.
static inline void bytes_add_uleb(byte_vector *bytes, uint64_t value)
{
	vector_reserve(bytes, bytes->count + 10);
	for (; value >= 0x80; value >>= 7)
		bytes->items[bytes->count++] = (uint8_t)value | 0x80;
	bytes->items[bytes->count++] = (uint8_t)value;
}

// The size, then the bytes.
static inline void bytes_add_sized(byte_vector *bytes, const void *content, size_t size)
{
	bytes_add_uleb(bytes, size);
	vector_append(bytes, content, size);
}
