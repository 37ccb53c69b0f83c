// Stacks as a tree of source lines. Unlike paths it tells a function's lines apart, and unlike the catalog
// it has inlined calls as nodes and holds only what was asked for.
#pragma once

#include "analysis/selection/call_paths.h"

struct site_node {
	uint32_t caller, site;
};

// Start with `paths` set and the rest zeroed. Nodes are numbered from 1, as a caller of 0 is none: node N is
// `nodes.items[N - 1]`. Sites are numbered from 0.
struct site_tree {
	struct paths *paths;
	VECTOR(struct frame_function) sites;
	VECTOR(struct site_node) nodes;

	struct intern_table site_index;
	struct id_map node_index;
	VECTOR(uint32_t) of_stack;
	VECTOR(stack_id) pending;
};

// The stack's node; 0 for no stack.
uint32_t site_tree_add(struct site_tree *tree, stack_id stack);
// The node of `path`, which was made from that of `node` by leaving functions out and adding labels. The
// functions that stay keep their lines.
uint32_t site_tree_add_part(struct site_tree *tree, uint32_t node, path_id path);
void site_tree_free(struct site_tree *tree);
DEFINE_AUTO_VALUE(site_tree)
