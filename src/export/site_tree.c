// Builds the tree of source lines.
#include "export/site_tree.h"

static uint32_t add_node(struct site_tree *tree, uint32_t caller, struct frame_function site)
{
	uint32_t site_id = intern(&tree->site_index, &site, sizeof(site));
	uint64_t key = (uint64_t)caller << 32 | site_id;
	uint32_t node = id_map_get(&tree->node_index, key);

	if (node)
		return node;
	if (site_id == tree->sites.count)
		vector_push(&tree->sites, site);
	vector_push(&tree->nodes, (struct site_node){caller, site_id});
	id_map_set(&tree->node_index, key, tree->nodes.count);
	return tree->nodes.count;
}

uint32_t site_tree_add(struct site_tree *tree, stack_id stack)
{
	const struct stack_node *stacks = tree->paths->catalog->stacks.items;

	if (stack >= tree->of_stack.count)
		vector_resize(&tree->of_stack, tree->paths->catalog->stacks.count);
	for (; stack && !tree->of_stack.items[stack]; stack = stacks[stack].caller)
		vector_push(&tree->pending, stack);

	uint32_t node = tree->of_stack.items[stack];
	while (tree->pending.count) {
		uint32_t count;

		stack = tree->pending.items[--tree->pending.count];
		const struct frame_function *functions =
			paths_of_frame(tree->paths, stacks[stack].frame, &count);
		for (uint32_t i = 0; i < count; i++)
			node = add_node(tree, node, functions[i]);
		tree->of_stack.items[stack] = node;
	}
	return node;
}

static struct frame_function site_of(const struct site_tree *tree, uint32_t node)
{
	return tree->sites.items[tree->nodes.items[node - 1].site];
}

uint32_t site_tree_add_part(struct site_tree *tree, uint32_t node, path_id path)
{
	AUTO(vector) VECTOR(struct frame_function) sites = {0}; // From the leaf.

	for (; path; path = tree->paths->nodes.items[path].caller) {
		struct frame_function site = {.function = tree->paths->nodes.items[path].function};
		uint32_t at = node;

		while (at && site_of(tree, at).function != site.function)
			at = tree->nodes.items[at - 1].caller;
		vector_push(&sites, at ? site_of(tree, at) : site);
		node = at ? tree->nodes.items[at - 1].caller : node;
	}

	uint32_t part = 0;
	while (sites.count)
		part = add_node(tree, part, sites.items[--sites.count]);
	return part;
}

void site_tree_free(struct site_tree *tree)
{
	vector_free(&tree->sites);
	vector_free(&tree->nodes);
	intern_table_free(&tree->site_index);
	id_map_free(&tree->node_index);
	vector_free(&tree->of_stack);
	vector_free(&tree->pending);
}
