// Lays a selection out as a flame graph: a box for each path, one level further than its caller's.
#pragma once

#include "analysis/selection/selection.h"

struct flame_box {
	const char *name, *mark; // Of a function, or on level 1 of threads. Untrusted. See function_mark().
	uint32_t level;          // 0 for the box of all the time.
	uint64_t offset;         // The weight to its left.
	struct thread_total total;
};

struct flame_graph {
	VECTOR(struct flame_box) boxes; // Each after its caller's. Siblings are in the order of their names.
	uint32_t levels;
	struct intern_table group_names;
};

// Leaves out the boxes that weigh less than `least`. Threads whose names differ only in their numbers share a
// box, as `worker-*`. The selection must outlive the result.
struct flame_graph flame_graph_of(const struct selection *selection, uint64_t least);
void flame_graph_free(struct flame_graph *graph);
DEFINE_AUTO_VALUE(flame_graph)
