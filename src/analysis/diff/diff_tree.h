// Two selections as one tree of paths, matched by name so that they may come from different builds.
#pragma once

#include "analysis/selection/selection.h"

enum diff_side { SIDE_OLD, SIDE_NEW, SIDE_COUNT };

struct diff_node {
	uint32_t caller; // 0 at the root. Always less than the node's own index.
	uint32_t name;
	bool is_kernel, is_label;
	bool is_switching; // In the kernel's code that puts threads to sleep and wakes them.
};

// The weight that ends at one node, in one state and kind of wait.
struct diff_leaf {
	uint32_t node;
	uint8_t state, wait_kind;
	uint64_t weight[SIDE_COUNT];
	double switching_gain;      // The change in the part of that which is in `is_switching` nodes.
	uint64_t count[SIDE_COUNT]; // Of samples or waits.
	uint32_t threads[SIDE_COUNT];
	uint64_t idle_weight;            // Of both sides, in what the report calls idle waits.
	uint64_t longest_ns[SIDE_COUNT]; // Of the sleeps that nothing cut short.
	double variance;                 // Of the difference, from sampling alone.
	// The node, plus one, of the change that counts this leaf; or 0. diff_new() sets it.
	uint32_t named_at;
};

static inline bool diff_leaf_is_idle(const struct diff_leaf *leaf)
{
	return leaf->idle_weight > (leaf->weight[SIDE_OLD] + leaf->weight[SIDE_NEW]) / 2;
}

// A zeroed one is empty.
struct diff_tree {
	VECTOR(struct diff_node) nodes; // The first is "none".
	VECTOR(struct diff_leaf) leaves;
	struct intern_table names;
	struct id_map node_index, leaf_index;
};

void diff_tree_add(struct diff_tree *tree, enum diff_side side, const struct selection *selection);
void diff_tree_free(struct diff_tree *tree);

// Untrusted.
static inline const char *diff_node_name(const struct diff_tree *tree, uint32_t node)
{
	return tree->names.values.items[tree->nodes.items[node].name].bytes;
}
