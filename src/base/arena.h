// Memory that stays in place and is released all at once. A zeroed arena is empty.
#pragma once

#include <stddef.h>

#include "base/cleanup.h"

struct arena {
	struct arena_block *block;
	size_t used;
};

// Zeroed, and aligned to 8 bytes.
void *arena_allocate(struct arena *arena, size_t size);
// A copy with a NUL after it.
char *arena_copy(struct arena *arena, const void *bytes, size_t size);
void arena_free(struct arena *arena);
DEFINE_AUTO_VALUE(arena)
