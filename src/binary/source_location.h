// What a lookup finds at an address: the function, and those inlined into it there.
#pragma once

#include <stdint.h>

// Rust and C++ templates reach depths of some dozens.
enum { INLINE_DEPTH_MAX = 256 };

// The strings belong to whatever was asked, and may be NULL.
struct location {
	const char *function;
	const char *file;
	uint32_t line;
};

// Innermost first. Each but the first has the line of its call to the one before.
struct locations {
	struct location items[INLINE_DEPTH_MAX];
	uint32_t count;
};

// Past the limit each replaces the last, so that the real function is always kept.
static inline void locations_add(struct locations *all, struct location location)
{
	if (all->count < INLINE_DEPTH_MAX)
		all->count++;
	all->items[all->count - 1] = location;
}
