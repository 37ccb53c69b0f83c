// The memory and work that reading a file may take. Compressed data can describe far more than it weighs.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

// A unit of work is about that of one frame of a stack.
struct input_limits {
	uint64_t work, next_heap_look_work;
	size_t first_heap_bytes;
	const char *exceeded; // What ran out, or NULL.
};

struct input_limits input_limits_start(void);
// `input_bytes` is how much of the file there is so far. Once false, it stays so.
bool input_limits_spend(struct input_limits *limits, uint64_t work, uint64_t input_bytes);
bool input_limits_check(const struct input_limits *limits, struct error *err);
