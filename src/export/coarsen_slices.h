// Reduces the number of slices by making their times less exact. Every stack keeps its weight.
#pragma once

#include "analysis/selection/selection.h"

struct marked_slice {
	struct slice slice;
	uint32_t mark; // The caller's own. Slices with different marks are not alike.
};

typedef VECTOR(struct marked_slice) marked_slice_list;

// Merges alike slices within ever longer stretches of time until about `wanted` are left, or no more can go.
// Returns the length of those stretches, or 0 if there were few enough. A merged slice has no `interval`.
uint64_t coarsen(marked_slice_list *slices, size_t wanted, uint64_t duration_ns);
