// A hash index over a table that holds its own keys, in rows numbered from 1. A zeroed one is empty.
// A slot takes four bytes to an id_map's sixteen, which matters for the tables that grow during a recording.
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash_slot.h"
#include "base/memory.h"

struct row_index {
	uint32_t *slots; // 0 marks a free one.
	size_t capacity;
};

static inline uint32_t *row_index_first(const struct row_index *index, uint64_t hash)
{
	return &index->slots[hash_slot(hash, index->capacity)];
}

static inline uint32_t *row_index_next(const struct row_index *index, const uint32_t *slot)
{
	return &index->slots[(size_t)(slot + 1 - index->slots) & (index->capacity - 1)];
}

// Call before each search. The index must hold every row below `next_row`, and afterwards has room for it.
static inline void row_index_reserve(struct row_index *index, size_t next_row,
				     uint64_t (*hash_of)(const void *table, uint32_t row), const void *table)
{
	if (next_row * 2 <= index->capacity)
		return;
	index->capacity = index->capacity ? index->capacity * 2 : 16;
	index->slots = reallocate(index->slots, index->capacity, sizeof(*index->slots));
	memset(index->slots, 0, index->capacity * sizeof(*index->slots));
	for (uint32_t row = 1; row < next_row; row++) {
		uint32_t *slot = row_index_first(index, hash_of(table, row));

		while (*slot)
			slot = row_index_next(index, slot);
		*slot = row;
	}
}

static inline void row_index_free(struct row_index *index)
{
	free(index->slots);
	*index = (struct row_index){0};
}
