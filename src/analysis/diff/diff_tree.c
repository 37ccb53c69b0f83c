// Matches paths across builds.
#include "analysis/diff/diff_tree.h"

#include "analysis/selection/interpreter_folding.h"
#include "analysis/waits/idle.h"
#include "base/number.h"

// The length of the name without the suffixes that compilers add, which change from build to build.
static size_t stable_length(const char *name)
{
	static const char *const additions[] = {".isra.", ".constprop.", ".part.",  ".lto_priv.",
						".llvm.", ".__uniq.",    " [clone "};
	static const char rust_hash[] = "::h0123456789abcdef", cold[] = ".cold";
	size_t length = strlen(name);

	for (size_t i = 0; i < COUNT_OF(additions); i++) {
		const char *found = strstr(name, additions[i]);

		if (found && found > name)
			length = MIN(length, (size_t)(found - name));
	}
	if (length > strlen(cold) && memcmp(name + length - strlen(cold), cold, strlen(cold)) == 0)
		length -= strlen(cold);
	const char *tail = name + saturating_sub(length, strlen(rust_hash));
	if (tail > name && memcmp(tail, "::h", 3) == 0 && strspn(tail + 3, "0123456789abcdef") == 16)
		length = tail - name;
	return length;
}

// Addresses differ between builds and between samples, so code without names is known by its binary alone.
static uint32_t stable_name(struct diff_tree *tree, const struct function *function)
{
	if (function->named)
		return intern(&tree->names, function->name, stable_length(function->name));
	AUTO_FREE char *name = binary_label(function);
	return intern(&tree->names, name, strlen(name));
}

static uint32_t add_node(struct diff_tree *tree, struct diff_node node)
{
	uint64_t key = (uint64_t)node.caller << 32 | node.name << 1 | node.is_kernel;

	if (!id_map_get(&tree->node_index, key)) {
		id_map_set(&tree->node_index, key, tree->nodes.count);
		vector_push(&tree->nodes, node);
	}
	return id_map_get(&tree->node_index, key);
}

static bool begins_switching(const struct function *function)
{
	return function->kind == FUNCTION_KERNEL &&
	       (strcmp(function->name, "do_futex") == 0 || strcmp(function->name, "schedule") == 0 ||
		strcmp(function->name, "try_to_wake_up") == 0);
}

// Returns the node of each path.
static uint32_t *add_paths(struct diff_tree *tree, const struct paths *paths)
{
	uint32_t *nodes = allocate(paths->nodes.count, sizeof(*nodes));
	AUTO_FREE uint32_t *names = allocate(paths->functions.count, sizeof(*names));

	for (function_id i = 1; i < paths->functions.count; i++)
		names[i] = stable_name(tree, &paths->functions.items[i]);
	for (path_id path = 1; path < paths->nodes.count; path++) {
		const struct path_node *from = &paths->nodes.items[path];
		const struct function *function = path_function(paths, path);
		struct diff_node node = {nodes[from->caller], names[from->function],
					 function->kind == FUNCTION_KERNEL, function->kind == FUNCTION_LABEL,
					 tree->nodes.items[nodes[from->caller]].is_switching ||
						 begins_switching(function)};
		bool repeats =
			node.caller && !function->named && tree->nodes.items[node.caller].name == node.name;
		// A label such as `[timer]` tells how a wait ended. Only one at the root stands for a stack.
		bool is_ending = node.caller && node.is_label;

		nodes[path] = repeats || is_ending ? node.caller : add_node(tree, node);
	}
	return nodes;
}

static size_t leaf_of(struct diff_tree *tree, uint32_t node, const struct slice *slice)
{
	uint8_t wait_kind = slice->state == STATE_BLOCKED ? slice->wait_kind : WAIT_OTHER;
	uint64_t key = (uint64_t)node << 16 | slice->state << 8 | wait_kind;

	if (!id_map_get(&tree->leaf_index, key)) {
		vector_push(&tree->leaves,
			    (struct diff_leaf){.node = node, .state = slice->state, .wait_kind = wait_kind});
		id_map_set(&tree->leaf_index, key, tree->leaves.count);
	}
	return id_map_get(&tree->leaf_index, key) - 1;
}

// Samples fall at random, so a weight made of N of them is uncertain by the root of N.
static double sampling_variance(const struct selection *selection, const struct slice *slice)
{
	const struct profile_info *info = &selection->profile->info;
	double weight = (double)slice->weight;

	if (slice->interval->flags & INTERVAL_EXACT)
		return 0;
	if (slice->state == STATE_RUNNING && slice->count)
		return weight * weight / slice->count;
	return weight * MIN(weight, (double)MAX(info->period_ns, info->wait_threshold_ns));
}

static bool is_whole_sleep(const struct slice *slice)
{
	return slice->wait_kind == WAIT_SLEEP && slice->interval->flags == INTERVAL_EXACT &&
	       slice->interval->waker_kind != WAKER_THREAD;
}

void diff_tree_add(struct diff_tree *tree, enum diff_side side, const struct selection *selection)
{
	AUTO(vector) VECTOR(uint32_t) last_threads = {0}; // Of each leaf.

	if (!tree->nodes.count)
		vector_push(&tree->nodes, (struct diff_node){.name = intern(&tree->names, "", 0)});
	// Folding adds paths, which need their nodes too.
	vector_for_each (pick, &selection->picks)
		path_fold_interpreter_and_leaf(selection->paths, pick->path);
	AUTO_FREE uint32_t *nodes = add_paths(tree, selection->paths);
	AUTO_FREE uint8_t *judgements = judge_slices(selection);
	const uint8_t *judgement = judgements;
	selection_for_each (slice, selection) {
		size_t index = leaf_of(
			tree, nodes[path_fold_interpreter_and_leaf(selection->paths, slice->path)], slice);
		struct diff_leaf *leaf = &tree->leaves.items[index];

		vector_resize(&last_threads, tree->leaves.count);
		leaf->threads[side] += !leaf->weight[side] || last_threads.items[index] != slice->thread;
		last_threads.items[index] = slice->thread;
		leaf->weight[side] += slice->weight;
		if (tree->nodes.items[leaf->node].is_switching)
			leaf->switching_gain +=
				side == SIDE_NEW ? (double)slice->weight : -(double)slice->weight;
		leaf->idle_weight += *judgement++ == JUDGED_IDLE ? slice->weight : 0;
		leaf->count[side] += slice->count;
		if (is_whole_sleep(slice))
			leaf->longest_ns[side] = MAX(leaf->longest_ns[side], slice->interval->weight);
		leaf->variance += sampling_variance(selection, slice);
	}
}

void diff_tree_free(struct diff_tree *tree)
{
	vector_free(&tree->nodes);
	vector_free(&tree->leaves);
	intern_table_free(&tree->names);
	id_map_free(&tree->node_index);
	id_map_free(&tree->leaf_index);
}
