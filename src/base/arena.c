// A chain of blocks that are filled from the front.
#include "base/arena.h"

#include <string.h>

#include "base/memory.h"
#include "base/number.h"

// Blocks double in size, so that a small arena stays small and a large one wastes at most one block's tail.
enum { FIRST_BLOCK_BYTES = 1024, LARGEST_BLOCK_BYTES = 256 * 1024 };

struct arena_block {
	struct arena_block *previous;
	size_t size;
	char bytes[];
};

void *arena_allocate(struct arena *arena, size_t size)
{
	size = roundup(size, 8);
	if (!arena->block || size > arena->block->size - arena->used) {
		size_t usual =
			arena->block ? MIN(arena->block->size * 2, LARGEST_BLOCK_BYTES) : FIRST_BLOCK_BYTES;
		struct arena_block *block = allocate(1, sizeof(*block) + MAX(size, usual));

		block->previous = arena->block;
		block->size = MAX(size, usual);
		*arena = (struct arena){.block = block};
	}
	arena->used += size;
	return arena->block->bytes + arena->used - size;
}

char *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
	char *copy = arena_allocate(arena, size + 1);

	return size ? memcpy(copy, bytes, size) : copy;
}

void arena_free(struct arena *arena)
{
	while (arena->block) {
		struct arena_block *previous = arena->block->previous;

		free(arena->block);
		arena->block = previous;
	}
}
