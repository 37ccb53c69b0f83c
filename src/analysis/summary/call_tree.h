// A selection as a tree of calls, from the roots down or from the leaves up.
#pragma once

#include "analysis/selection/selection.h"

struct tree_row {
	function_id function;
	uint32_t depth; // From 0.
	bool only_child;
	uint64_t weight, running_weight;
	uint64_t self_weight; // Of the stacks that end here, in the tree's direction.
};

// Each row is followed by its children, heaviest first.
typedef VECTOR(struct tree_row) tree_rows;

// Both leave out what weighs less than `least`, and without `with_kernel` the kernel frames under user code.
tree_rows tree_top_down(const struct selection *selection, uint64_t least, bool with_kernel);
tree_rows tree_bottom_up(const struct selection *selection, uint64_t least, bool with_kernel);
