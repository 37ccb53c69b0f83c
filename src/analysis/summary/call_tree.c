// Builds trees with a list of pending rows, as stacks may be too deep for recursion.
#include "analysis/summary/call_tree.h"

#include "analysis/selection/interpreter_folding.h"
#include "base/number.h"

// A path, or in a bottom-up tree what is left of one, and its weights.
struct strand {
	path_id path;
	uint32_t key; // What strands are sorted by.
	uint64_t weight, running_weight;
};

// A row still to be written. Its strands are those from `first` up to `end`.
struct pending {
	struct tree_row row;
	size_t first, end;
};

typedef VECTOR(struct pending) pending_rows;

// A strand for each path. This may add paths.
static struct strand *weigh_paths(const struct selection *selection, bool with_kernel)
{
	AUTO(vector) VECTOR(struct strand) strands = {0};

	vector_resize(&strands, selection->paths->nodes.count);
	selection_for_each (slice, selection) {
		path_id folded = path_fold_interpreter(selection->paths, slice->path);
		path_id user_leaf = selection->paths->nodes.items[folded].user_leaf;
		path_id path = with_kernel || !user_leaf
				       ? folded
				       : path_keep_ending(selection->paths, user_leaf, folded);

		vector_resize(&strands, selection->paths->nodes.count);

		struct strand *strand = &strands.items[path];
		strand->weight += slice->weight;
		strand->running_weight += slice->state == STATE_RUNNING ? slice->weight : 0;
	}
	for (path_id path = 0; path < selection->paths->nodes.count; path++)
		strands.items[path].path = path;
	return TAKE(strands.items);
}

static int compare_strands(const void *left, const void *right)
{
	return COMPARE(((const struct strand *)left)->key, ((const struct strand *)right)->key);
}

static int compare_lightest_first(const void *left, const void *right)
{
	const struct pending *a = left, *b = right;

	return COMPARE(a->row.weight, b->row.weight) ?: COMPARE(b->row.function, a->row.function);
}

// Orders the rows from `first` on, which are siblings, so that the heaviest is taken next.
static void order_siblings(pending_rows *pending, size_t first)
{
	if (pending->count == first + 1)
		pending->items[first].row.only_child = true;
	else if (pending->count > first)
		qsort(pending->items + first, pending->count - first, sizeof(struct pending),
		      compare_lightest_first);
}

// Moves the strands that weigh enough to the front, and counts them.
static size_t keep_strands(struct strand *strands, size_t count, uint64_t least)
{
	size_t kept = 0;

	for (size_t i = 1; i < count; i++)
		if (strands[i].weight >= MAX(least, 1))
			strands[kept++] = strands[i];
	return kept;
}

tree_rows tree_top_down(const struct selection *selection, uint64_t least, bool with_kernel)
{
	AUTO_FREE struct strand *strands = weigh_paths(selection, with_kernel);
	const struct path_node *nodes = selection->paths->nodes.items;
	size_t count = selection->paths->nodes.count;
	AUTO_FREE uint64_t *self = allocate(count, sizeof(*self));
	AUTO_FREE size_t *children = allocate(count, sizeof(*children));
	AUTO(vector) pending_rows pending = {0};
	tree_rows rows = {0};

	for (path_id path = 0; path < count; path++)
		self[path] = strands[path].weight;
	for (size_t path = count - 1; path; path--) {
		strands[path].key = nodes[path].caller;
		strands[nodes[path].caller].weight += strands[path].weight;
		strands[nodes[path].caller].running_weight += strands[path].running_weight;
	}
	count = keep_strands(strands, count, least);
	qsort(strands, count, sizeof(*strands), compare_strands);
	for (size_t i = count; i-- > 0;)
		children[strands[i].key] = i;

	for (path_id path = 0;;) {
		size_t siblings = pending.count;

		for (size_t i = children[path]; i < count && strands[i].key == path; i++) {
			struct strand child = strands[i];
			struct tree_row row = {.function = nodes[child.path].function,
					       .depth = nodes[path].depth,
					       .weight = child.weight,
					       .running_weight = child.running_weight,
					       .self_weight = self[child.path]};

			vector_push(&pending, (struct pending){row, i, i + 1});
		}
		order_siblings(&pending, siblings);
		if (!pending.count)
			return rows;
		vector_push(&rows, pending.items[--pending.count].row);
		path = strands[pending.items[pending.count].first].path;
	}
}

// Splits the strands by their innermost function, and takes that off. Returns the weight of the empty ones.
static uint64_t split_strands(const struct path_node *nodes, struct strand *strands, struct pending range,
			      uint64_t least, pending_rows *pending)
{
	size_t siblings = pending->count;
	uint64_t ended = 0;
	bool mixed = false;

	for (size_t i = range.first; i < range.end; i++) {
		strands[i].key = nodes[strands[i].path].function;
		strands[i].path = nodes[strands[i].path].caller;
		mixed |= strands[i].key != strands[range.first].key;
	}
	if (mixed)
		qsort(strands + range.first, range.end - range.first, sizeof(*strands), compare_strands);
	for (size_t i = range.first; i < range.end;) {
		struct pending next = {{.function = strands[i].key, .depth = range.row.depth + 1}, i, i};

		for (; i < range.end && strands[i].key == next.row.function; next.end = ++i) {
			next.row.weight += strands[i].weight;
			next.row.running_weight += strands[i].running_weight;
		}
		if (!next.row.function)
			ended = next.row.weight;
		else if (next.row.weight >= least)
			vector_push(pending, next);
	}
	order_siblings(pending, siblings);
	return ended;
}

tree_rows tree_bottom_up(const struct selection *selection, uint64_t least, bool with_kernel)
{
	AUTO_FREE struct strand *strands = weigh_paths(selection, with_kernel);
	const struct path_node *nodes = selection->paths->nodes.items;
	struct pending all = {.row.depth = UINT32_MAX,
			      .end = keep_strands(strands, selection->paths->nodes.count, 1)};
	AUTO(vector) pending_rows pending = {0};
	tree_rows rows = {0};

	split_strands(nodes, strands, all, least, &pending);
	while (pending.count) {
		struct pending next = pending.items[--pending.count];

		next.row.self_weight = split_strands(nodes, strands, next, least, &pending);
		vector_push(&rows, next.row);
	}
	return rows;
}
