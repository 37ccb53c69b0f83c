// Reads words from the copied pieces of a stack.
#pragma once

#include <string.h>

#include "model/event.h"

struct stack_copy {
	const struct stack_piece *pieces;
	uint32_t piece_count;
	struct stack_piece current; // The one last read from.
	bool has_failed;
	uint64_t failed_address;
};

static inline bool stack_piece_holds(const struct stack_piece *piece, uint64_t address, size_t size)
{
	return address - piece->address < piece->size && piece->size - (address - piece->address) >= size;
}

// `size` is at most 8.
static inline bool stack_copy_read(struct stack_copy *copy, uint64_t address, size_t size, uint64_t *value)
{
	for (uint32_t i = 0; __builtin_expect(!stack_piece_holds(&copy->current, address, size), false);
	     i++) {
		if (i == copy->piece_count) {
			copy->has_failed = true;
			copy->failed_address = address;
			return false;
		}
		copy->current = copy->pieces[i];
	}
	*value = 0;
	// NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): a piece without bytes holds no address.
	memcpy(value, copy->current.bytes + (address - copy->current.address), size);
	return true;
}
