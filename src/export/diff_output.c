// The JSON of a comparison. The page holds the same, and the whole tree.
#include "export/diff_output.h"

#include "analysis/waits/wait_kinds.h"
#include "export/html_page.h"

struct comparison {
	const struct diff *diff;
	const char *const *paths;
};

static void write_side(struct json *json, const struct comparison *comparison, enum diff_side side)
{
	const struct selection *selection = comparison->diff->sides[side];

	json_object(json, side == SIDE_OLD ? "old" : "new");
	json_string(json, "file", comparison->paths[side]);
	json_string(json, "command",
		    catalog_text(selection->profile->catalog, selection->profile->info.command));
	json_unsigned(json, "elapsed_ns", diff_elapsed_ns(comparison->diff, side));
	json_unsigned(json, "total", selection->total.weight);
	for (enum thread_state state = 0; state < STATE_COUNT; state++)
		json_unsigned(json, state_name(state), selection->total.state_weight[state]);
	json_end_object(json);
}

static void write_change(struct json *json, const struct diff_tree *tree, const struct change *change)
{
	const struct diff_leaf *amount = &change->amount;

	json_object(json, NULL);
	json_string(json, "state", state_name(amount->state));
	json_string(json, "wait", amount->state == STATE_BLOCKED ? wait_kind_name(amount->wait_kind) : NULL);
	json_unsigned(json, "old", amount->weight[SIDE_OLD]);
	json_unsigned(json, "new", amount->weight[SIDE_NEW]);
	json_signed(json, "delta", change_delta(amount));
	json_bool(json, "idle", diff_leaf_is_idle(&change->amount));
	json_bool(json, "knock_on", change->knock_on);
	json_array(json, "stack");
	for (uint32_t node = amount->node; node; node = tree->nodes.items[node].caller)
		json_string(json, NULL, diff_node_name(tree, node));
	json_end_array(json);
	json_end_object(json);
}

static void write_summary(struct json *json, const struct comparison *comparison)
{
	const struct diff *diff = comparison->diff;

	json_string(json, "event", diff->sides[SIDE_NEW]->event);
	json_string(json, "unit", diff->sides[SIDE_NEW]->in_ns ? "ns" : "count");
	write_side(json, comparison, SIDE_OLD);
	write_side(json, comparison, SIDE_NEW);
	json_double(json, "growth_percent", diff->growth_percent);
	json_array(json, "changes");
	vector_for_each (change, &diff->changes)
		write_change(json, &diff->tree, change);
	json_end_array(json);
}

void diff_write_json(FILE *out, const struct diff *diff, const char *const paths[SIDE_COUNT])
{
	struct json json = {.out = out};

	json_object(&json, NULL);
	write_summary(&json, &(struct comparison){diff, paths});
	json_end_object(&json);
}

static void describe(struct json *json, const void *context)
{
	const struct comparison *comparison = context;

	json_string(json, "kind", "diff");
	write_summary(json, comparison);
	json_array(json, "strings");
	vector_for_each (name, &comparison->diff->tree.names.values)
		json_string(json, NULL, name->bytes);
	json_end_array(json);
}

// Equal for a change and the leaves that it counts.
static uint64_t change_key(const struct diff_leaf *leaf)
{
	return (uint64_t)leaf->named_at << 16 | leaf->state << 8 | leaf->wait_kind;
}

// web/diff_page.js reads these tables.
bool diff_write_html(FILE *out, const struct diff *diff, const char *const paths[SIDE_COUNT],
		     struct error *err)
{
	AUTO(table_builder) struct table_builder nodes = {.column_count = 3}, leaves = {.column_count = 5};
	AUTO(id_map) struct id_map changes = {0}; // From a key to the change's index plus one.

	for (size_t i = 1; i < diff->tree.nodes.count; i++) {
		const struct diff_node *node = &diff->tree.nodes.items[i];

		table_add_row(&nodes, (uint64_t[]){i - node->caller, node->name, node->is_kernel});
	}
	for (size_t i = 0; i < diff->changes.count; i++)
		id_map_set(&changes, change_key(&diff->changes.items[i].amount), i + 1);
	vector_for_each (leaf, &diff->tree.leaves)
		table_add_row(&leaves,
			      (uint64_t[]){leaf->node, leaf->state, leaf->weight[SIDE_OLD],
					   leaf->weight[SIDE_NEW], id_map_get(&changes, change_key(leaf))});
	page_begin(out);
	return page_add_table(out, "nodes", &nodes, err) && page_add_table(out, "leaves", &leaves, err) &&
	       page_end(out, describe, &(struct comparison){diff, paths}, err);
}
