// The memory and work that reading a file may take. Compressed data can describe far more than it weighs.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

// A step is about the work of one frame of a stack.
struct allowance {
	uint64_t steps, next_heap_look_steps;
	size_t first_heap_bytes;
	const char *exceeded; // What ran out, or NULL.
};

struct allowance allowance_start(void);
// `input_bytes` is how much of the file there is so far. Once false, it stays so.
bool allowance_spend(struct allowance *allowance, uint64_t steps, uint64_t input_bytes);
bool allowance_check(const struct allowance *allowance, struct error *err);
