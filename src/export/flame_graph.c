// Sums slices into a tree of thread names and paths, and places the nodes that are wide enough.
#include "export/flame_graph.h"

#include <ctype.h>

#include "base/number.h"

struct node {
	struct flame_box box;
	uint32_t caller;      // Less than the node's own index, except at the root, which is node 0.
	uint64_t next_offset; // Where its next callee goes.
};

struct builder {
	const struct selection *selection;
	struct intern_table *group_names;
	VECTOR(struct node) nodes;
	struct id_map node_of_name, node_of_group, node_of_path;
	VECTOR(path_id) pending;
};

static uint32_t add_node(struct builder *builder, uint32_t caller, const char *name, const char *mark)
{
	struct flame_box box = {
		.name = name, .mark = mark, .level = builder->nodes.items[caller].box.level + 1};

	vector_push(&builder->nodes, (struct node){.box = box, .caller = caller});
	return (uint32_t)builder->nodes.count - 1;
}

// The name with `*` for each of its numbers.
static uint32_t group_of(struct builder *builder, const char *name)
{
	AUTO_FREE char *pattern = copy_string(name);
	size_t length = 0;

	for (; *name; name++)
		if (!isdigit((unsigned char)name[0]) || !isdigit((unsigned char)name[1]))
			pattern[length++] = isdigit((unsigned char)*name) ? '*' : *name;
	return intern(builder->group_names, pattern, length);
}

static uint32_t node_of_name(struct builder *builder, string_id id)
{
	uint32_t node = (uint32_t)id_map_get(&builder->node_of_name, id);

	if (node)
		return node;

	const char *name = id ? catalog_text(builder->selection->profile->catalog, id) : "[unnamed]";
	uint32_t group = group_of(builder, name);
	node = (uint32_t)id_map_get(&builder->node_of_group, group);
	if (node)
		builder->nodes.items[node].box.name = builder->group_names->values.items[group].bytes;
	else
		node = add_node(builder, 0, name, "");
	id_map_set(&builder->node_of_group, group, node);
	id_map_set(&builder->node_of_name, id, node);
	return node;
}

static uint32_t node_of(struct builder *builder, const struct slice *slice)
{
	const struct paths *paths = builder->selection->paths;
	uint32_t threads = node_of_name(builder, slice->name), node = 0;
	uint64_t key = (uint64_t)threads << 32;

	for (path_id path = slice->path;
	     path && !(node = (uint32_t)id_map_get(&builder->node_of_path, key | path));
	     path = paths->nodes.items[path].caller)
		vector_push(&builder->pending, path);
	node = node ?: threads;
	while (builder->pending.count) {
		path_id path = builder->pending.items[--builder->pending.count];
		const struct function *function = path_function(paths, path);

		node = add_node(builder, node, function->name, function_mark(function));
		id_map_set(&builder->node_of_path, key | path, node);
	}
	return node;
}

static int compare_nodes(const void *left, const void *right)
{
	const struct node *a = *(struct node *const *)left, *b = *(struct node *const *)right;

	return COMPARE(a->caller, b->caller) ?: strcmp(a->box.name, b->box.name) ?: COMPARE(a, b);
}

// In the order of callers, each node comes after its own caller has been placed.
static void place_boxes(struct builder *builder, uint64_t least, struct flame_graph *graph)
{
	AUTO(vector) VECTOR(struct node *) shown = {0};
	struct node *nodes = builder->nodes.items;

	for (size_t i = 1; i < builder->nodes.count; i++)
		if (nodes[i].box.total.weight >= least)
			vector_push(&shown, &nodes[i]);
	vector_sort(&shown, compare_nodes);
	vector_push(&graph->boxes, nodes[0].box);
	vector_for_each (each, &shown) {
		struct node *node = *each;

		node->box.offset = node->next_offset = nodes[node->caller].next_offset;
		nodes[node->caller].next_offset += node->box.total.weight;
		graph->levels = MAX(graph->levels, node->box.level + 1);
		vector_push(&graph->boxes, node->box);
	}
}

struct flame_graph flame_graph_of(const struct selection *selection, uint64_t least)
{
	struct flame_graph graph = {.levels = 1};
	struct builder builder = {.selection = selection, .group_names = &graph.group_names};

	vector_push(&builder.nodes, (struct node){.box = {.name = "all", .mark = ""}});
	selection_for_each (slice, selection) {
		uint32_t node = node_of(&builder, slice);
		struct thread_total *total = &builder.nodes.items[node].box.total;

		total->weight += slice->weight;
		total->state_weight[slice->state] += slice->weight;
	}
	for (struct node *node = builder.nodes.items + builder.nodes.count - 1; node > builder.nodes.items;
	     node--)
		thread_total_add(&builder.nodes.items[node->caller].box.total, &node->box.total);
	place_boxes(&builder, least, &graph);
	vector_free(&builder.nodes);
	id_map_free(&builder.node_of_name);
	id_map_free(&builder.node_of_group);
	id_map_free(&builder.node_of_path);
	vector_free(&builder.pending);
	return graph;
}

void flame_graph_free(struct flame_graph *graph)
{
	vector_free(&graph->boxes);
	intern_table_free(&graph->group_names);
}
