// Reads a few kinds of Python object from outside. Whatever cannot be read is 0, or false.
#pragma once

#include "runtimes/cpython/cpython.h"

struct python_heap {
	const struct interpreter *interpreter;
	const uint32_t *at; // Its offsets.
	struct remote_memory memory;
};

uint64_t python_word(const struct python_heap *heap, uint64_t address);
uint8_t python_byte(const struct python_heap *heap, uint64_t address);
// A pointer in a frame, without the tag bits that it has from 3.14.
uint64_t python_reference(const struct python_heap *heap, uint64_t address);
uint64_t python_type(const struct python_heap *heap, uint64_t object);

bool python_string(const struct python_heap *heap, uint64_t object, char text[INTERPRETER_TEXT_BYTES]);
// For an int below 2 to the 30.
uint32_t python_small_int(const struct python_heap *heap, uint64_t object);
// An instance's own attribute.
uint64_t python_attribute(const struct python_heap *heap, uint64_t object, const char *name);
