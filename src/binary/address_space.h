// Changes to one process's list of mappings.
#pragma once

#include "base/vector.h"
#include "binary/machine.h"

typedef VECTOR(struct mapping) mapping_list;

static inline struct address_space space_of(const mapping_list *list)
{
	return (struct address_space){list->items, list->count};
}

// The part of the space whose mappings overlap the range.
struct address_space space_overlapping(struct address_space space, uint64_t start, uint64_t end);
// Cuts whatever the mapping overlaps out of the list, and inserts it. Neighbouring JIT code is joined.
void space_insert(mapping_list *list, struct mapping mapping);
