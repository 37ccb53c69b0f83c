// Writes a thread's tables.
#include "export/firefox_tables.h"

enum {
	RESOURCE_UNKNOWN = 0 // A library's type would need an entry in `libs`, and invite symbolication.
};

typedef VECTOR(uint32_t) index_list;

uint32_t firefox_string(struct firefox_tables *tables, const char *text)
{
	return intern(&tables->strings, text, strlen(text));
}

uint32_t firefox_stack(struct firefox_tables *tables, stack_id stack, unsigned category)
{
	return site_tree_add(&tables->tree, stack, category) - 1;
}

void firefox_begin_table(struct json *json, const char *name, size_t length)
{
	json_object(json, name);
	json_unsigned(json, "length", length);
}

static void write_null(struct json *json)
{
	json_string(json, NULL, NULL);
}

static void write_if(struct json *json, bool known, uint32_t value)
{
	if (known)
		json_unsigned(json, NULL, value);
	else
		write_null(json);
}

static void write_stacks(struct json *json, const struct site_tree *tree)
{
	const struct site_node *nodes = tree->nodes.items;
	size_t count = tree->nodes.count;

	firefox_begin_table(json, "stackTable", count);
	FIREFOX_COLUMN(json, "frame", count, json_unsigned(json, NULL, nodes[row].site));
	FIREFOX_COLUMN(json, "prefix", count, write_if(json, nodes[row].caller, nodes[row].caller - 1));
	FIREFOX_COLUMN(json, "category", count,
		       json_unsigned(json, NULL, tree->sites.items[nodes[row].site].tag));
	FIREFOX_COLUMN(json, "subcategory", count, json_unsigned(json, NULL, 0));
	json_end_object(json);
}

// The place of `value` in `list`, to which it is added if new.
static uint32_t place_in(index_list *list, struct id_map *places, uint32_t value)
{
	if (!id_map_get(places, value)) {
		vector_push(list, value);
		id_map_set(places, value, list->count);
	}
	return id_map_get(places, value) - 1;
}

static void write_frames(struct json *json, const struct site_tree *tree, index_list *functions)
{
	AUTO(id_map) struct id_map places = {0};
	const struct site *sites = tree->sites.items;
	const struct function *all = tree->paths->functions.items;
	size_t count = tree->sites.count;

	firefox_begin_table(json, "frameTable", count);
	FIREFOX_COLUMN(json, "func", count,
		       json_unsigned(json, NULL, place_in(functions, &places, sites[row].place.function)));
	FIREFOX_COLUMN(json, "category", count, json_unsigned(json, NULL, sites[row].tag));
	FIREFOX_COLUMN(json, "subcategory", count, json_unsigned(json, NULL, 0));
	FIREFOX_COLUMN(json, "line", count, write_if(json, sites[row].place.line, sites[row].place.line));
	FIREFOX_COLUMN(json, "inlineDepth", count,
		       json_unsigned(json, NULL, all[sites[row].place.function].inlined));
	FIREFOX_COLUMN(json, "address", count, json_signed(json, NULL, -1));
	FIREFOX_COLUMN(json, "innerWindowID", count, json_unsigned(json, NULL, 0));
	FIREFOX_COLUMN(json, "column", count, write_null(json));
	FIREFOX_COLUMN(json, "nativeSymbol", count, write_null(json));
	FIREFOX_COLUMN(json, "implementation", count, write_null(json));
	json_end_object(json);
}

static void write_functions(struct json *json, struct firefox_tables *tables, const index_list *functions,
			    index_list *resources)
{
	AUTO(id_map) struct id_map places = {0};
	const struct function *all = tables->tree.paths->functions.items;
	const uint32_t *ids = functions->items;
	size_t count = functions->count;

	firefox_begin_table(json, "funcTable", count);
	FIREFOX_COLUMN(json, "name", count,
		       json_unsigned(json, NULL, firefox_string(tables, all[ids[row]].name)));
	FIREFOX_COLUMN(json, "fileName", count,
		       write_if(json, *all[ids[row]].file, firefox_string(tables, all[ids[row]].file)));
	json_array(json, "resource");
	vector_for_each (id, functions) {
		const char *module = module_short_name(all[*id].module);

		json_signed(json, NULL,
			    *module ? (int64_t)place_in(resources, &places, firefox_string(tables, module))
				    : -1);
	}
	json_end_array(json);
	FIREFOX_COLUMN(json, "isJS", count, json_bool(json, NULL, false));
	FIREFOX_COLUMN(json, "relevantForJS", count, json_bool(json, NULL, false));
	FIREFOX_COLUMN(json, "lineNumber", count, write_null(json));
	FIREFOX_COLUMN(json, "columnNumber", count, write_null(json));
	json_end_object(json);
}

static void write_resources(struct json *json, const index_list *names)
{
	firefox_begin_table(json, "resourceTable", names->count);
	FIREFOX_COLUMN(json, "name", names->count, json_unsigned(json, NULL, names->items[row]));
	FIREFOX_COLUMN(json, "type", names->count, json_unsigned(json, NULL, RESOURCE_UNKNOWN));
	FIREFOX_COLUMN(json, "lib", names->count, write_null(json));
	FIREFOX_COLUMN(json, "host", names->count, write_null(json));
	json_end_object(json);
}

void firefox_tables_write(struct json *json, struct firefox_tables *tables)
{
	static const char *const symbol_columns[] = {"libIndex", "address", "name", "functionSize", NULL};
	AUTO(vector) index_list functions = {0};
	AUTO(vector) index_list resources = {0};

	write_stacks(json, &tables->tree);
	write_frames(json, &tables->tree, &functions);
	write_functions(json, tables, &functions, &resources);
	write_resources(json, &resources);
	firefox_begin_table(json, "nativeSymbols", 0);
	for (const char *const *column = symbol_columns; *column; column++) {
		json_array(json, *column);
		json_end_array(json);
	}
	json_end_object(json);
	FIREFOX_COLUMN(json, "stringArray", tables->strings.values.count,
		       json_string(json, NULL, tables->strings.values.items[row].bytes));
}

void firefox_tables_free(struct firefox_tables *tables)
{
	site_tree_free(&tables->tree);
	intern_table_free(&tables->strings);
}
