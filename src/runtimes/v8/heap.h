// Reads V8's objects from another process. What cannot be read is 0, which is no object of any type.
#pragma once

#include "runtimes/interpreter.h"
#include "runtimes/v8/layout.h"

enum {
	V8_WORD = 8,
	V8_ARRAY_HEADER_BYTES = 16,
	V8_BLOCK_BYTES = 512,
	V8_CACHED_BLOCKS = 1024,
	V8_CACHED_MAPS = 128,
	V8_NO_TYPE = 0x10000, // Types have 16 bits.
};

// A pointer as V8 stores it: the object's address plus one.
typedef uint64_t v8_object;

struct v8_block {
	uint64_t address, read_ns;
	bool is_readable;
	uint8_t bytes[V8_BLOCK_BYTES];
};

struct v8_known_map {
	v8_object map;
	uint32_t type;
};

struct v8_heap {
	struct remote_memory memory;
	struct v8_layout layout;
	uint64_t stack_ns; // When the stack at hand was copied. All that is read here is newer.
	uint64_t forgotten_ns;
	struct v8_known_map maps[V8_CACHED_MAPS];
	struct v8_block blocks[V8_CACHED_BLOCKS];
};

static inline bool v8_is_object(uint64_t word)
{
	return (word & 3) == 1;
}

// A small integer lies in the upper half of its word.
static inline int32_t v8_integer(uint64_t word)
{
	return (int32_t)(word >> 32);
}

// What is read next comes from the process itself.
void v8_forget_blocks(struct v8_heap *heap);
// For a few bytes. Those that cannot be read become zeros.
bool v8_read(struct v8_heap *heap, uint64_t address, void *bytes, size_t size);
uint64_t v8_word(struct v8_heap *heap, uint64_t address);
uint64_t v8_field(struct v8_heap *heap, v8_object object, uint64_t offset);
uint32_t v8_field32(struct v8_heap *heap, v8_object object, uint64_t offset);
// V8_NO_TYPE for what is no object, as one that the collector has just moved away is not.
uint32_t v8_type(struct v8_heap *heap, v8_object object);
bool v8_has_type(struct v8_heap *heap, v8_object object, enum v8_fact type);
uint32_t v8_array_length(struct v8_heap *heap, v8_object array);
// 0 past the array's end.
uint64_t v8_element(struct v8_heap *heap, v8_object array, uint64_t index);

// What is left of an array of bytes.
struct v8_bytes {
	struct v8_heap *heap;
	uint64_t address, end;
};

struct v8_bytes v8_bytes_of(struct v8_heap *heap, v8_object array);
// Seven bits from each byte, the lowest first.
uint64_t v8_next_number(struct v8_bytes *in);

// Gives `visit` a string's first UTF-16 code units, some at a time and at most `most` in all.
bool v8_visit_string(struct v8_heap *heap, v8_object string, uint32_t most,
		     void (*visit)(void *context, const uint16_t *units, size_t count), void *context);
// As UTF-8, cut to fit.
bool v8_read_string(struct v8_heap *heap, v8_object string, char text[INTERPRETER_TEXT_BYTES]);
