// Numbers the strings, threads' names and stacks that a page refers to, and writes their tables.
#include "export/html_writer.h"

#include "analysis/selection/interpreter_folding.h"
#include "analysis/summary/function_text.h"

struct html_writer html_writer_make(FILE *out, const struct selection *chosen)
{
	struct html_writer writer = {
		.out = out, .chosen = chosen, .profile = chosen->profile, .tree.paths = chosen->paths};

	html_text(&writer, "");
	return writer;
}

void html_writer_free(struct html_writer *writer)
{
	table_builder_free(&writer->table);
	site_tree_free(&writer->tree);
	intern_table_free(&writer->strings);
	intern_table_free(&writer->thread_names);
	id_map_free(&writer->string_of_id);
	id_map_free(&writer->folded_nodes);
}

uint32_t html_text(struct html_writer *writer, const char *text)
{
	return intern(&writer->strings, text, strlen(text));
}

uint32_t html_string(struct html_writer *writer, string_id id)
{
	uint32_t index = id ? id_map_get(&writer->string_of_id, id) : 0;

	if (id && !index) {
		index = html_text(writer, catalog_text(writer->profile->catalog, id));
		id_map_set(&writer->string_of_id, id, index);
	}
	return index;
}

uint32_t html_thread_name(struct html_writer *writer, string_id name)
{
	const char *text = catalog_text(writer->profile->catalog, name);

	return intern(&writer->thread_names, text, strlen(text));
}

uint32_t html_node(struct html_writer *writer, stack_id stack)
{
	struct paths *paths = writer->tree.paths;
	uint32_t node = site_tree_add(&writer->tree, stack);

	if (node && paths->has_interpreter && !id_map_get(&writer->folded_nodes, node)) {
		path_id folded = path_fold_interpreter(paths, paths_of_stack(paths, stack));

		id_map_set(&writer->folded_nodes, node, site_tree_add_part(&writer->tree, node, folded));
	}
	return node;
}

bool html_end_table(struct html_writer *writer, const char *name, struct error *err)
{
	bool added = page_add_table(writer->out, name, &writer->table, err);

	writer->table.delta_columns = 0;
	return added;
}

static bool add_thread_names(struct html_writer *writer, struct error *err)
{
	vector_for_each (name, &writer->thread_names.values) {
		AUTO_FREE char *pattern = name_pattern(name->bytes);

		HTML_ADD_ROW(writer, html_text(writer, name->bytes), html_text(writer, pattern));
	}
	return html_end_table(writer, "names", err);
}

static bool add_functions(struct html_writer *writer, struct error *err)
{
	vector_for_each (function, &writer->tree.paths->functions) {
		AUTO_FREE char *binary = function->named ? NULL : binary_label(function);

		HTML_ADD_ROW(writer, html_text(writer, function->name), html_text(writer, function->module),
			     function->kind, function->inlined,
			     binary && *function->name ? html_text(writer, binary) : 0);
	}
	return html_end_table(writer, "functions", err);
}

static bool add_tree(struct html_writer *writer, struct error *err)
{
	const struct site_tree *tree = &writer->tree;

	vector_for_each (site, &tree->sites)
		HTML_ADD_ROW(writer, site->function, html_string(writer, site->file), site->line);
	if (!html_end_table(writer, "sites", err))
		return false;
	for (size_t node = 1; node <= tree->nodes.count; node++) {
		uint64_t folded = id_map_get(&writer->folded_nodes, node);

		HTML_ADD_ROW(writer, node - tree->nodes.items[node - 1].caller,
			     tree->nodes.items[node - 1].site, folded == node ? 0 : folded);
	}
	return html_end_table(writer, "nodes", err);
}

bool html_add_shared_tables(struct html_writer *writer, struct error *err)
{
	return add_thread_names(writer, err) && add_functions(writer, err) && add_tree(writer, err);
}
