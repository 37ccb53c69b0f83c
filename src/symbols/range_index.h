// Finds the address ranges that hold an address. They may nest and overlap. A zeroed index is empty.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/cleanup.h"
#include "base/vector.h"

struct indexed_range {
	uint64_t start, end;
	uint64_t reach; // The highest end of this range and all before it.
	uint64_t value;
};

struct range_index {
	VECTOR(struct indexed_range) ranges;
	bool ready;
};

// An empty range is ignored.
void range_index_add(struct range_index *index, uint64_t start, uint64_t end, uint64_t value);
// Sorts the ranges; those with one start keep their order. A search does so itself when it must.
void range_index_prepare(struct range_index *index);
// Of the ranges that hold the address, the one that starts last; NULL if there is none.
const struct indexed_range *range_index_find(struct range_index *index, uint64_t address);
// The next one that holds it, after `found`.
const struct indexed_range *range_index_next(const struct range_index *index,
					     const struct indexed_range *found, uint64_t address);
void range_index_free(struct range_index *index);
DEFINE_AUTO_VALUE(range_index)
