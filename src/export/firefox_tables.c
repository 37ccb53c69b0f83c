// Writes a thread's tables.
#include "export/firefox_tables.h"

enum {
	RESOURCE_UNKNOWN = 0 // Of type "library", it would need an entry in `libs`, for which the profiler
			     // fetches symbols.
};

uint32_t firefox_string(struct firefox_tables *tables, const char *text)
{
	return intern(&tables->strings, text, strlen(text));
}

// Where the row's index plus one is kept. It is 0 if there is no such row yet.
static inline uint32_t *row_number(struct firefox_rows *rows, uint32_t source, unsigned category)
{
	firefox_column *numbers = &rows->number_of[category];

	if (source >= numbers->count)
		vector_resize(numbers, (size_t)source + 1);
	return &numbers->items[source];
}

static uint32_t find_or_add_row(struct firefox_rows *rows, uint32_t source, unsigned category)
{
	uint32_t *number = row_number(rows, source, category);

	if (!*number) {
		vector_push(&rows->source, source);
		vector_push(&rows->category, category);
		*number = (uint32_t)rows->source.count;
	}
	return *number - 1;
}

static void clear_rows(struct firefox_rows *rows)
{
	for (size_t row = 0; row < rows->source.count; row++)
		*row_number(rows, rows->source.items[row], rows->category.items[row]) = 0;
	rows->source.count = rows->category.count = 0;
}

static void free_rows(struct firefox_rows *rows)
{
	vector_free(&rows->source);
	vector_free(&rows->category);
	for (unsigned category = 0; category < CATEGORY_COUNT; category++)
		vector_free(&rows->number_of[category]);
}

uint32_t firefox_stack(struct firefox_tables *tables, stack_id stack, unsigned category)
{
	uint32_t node = site_tree_add(&tables->tree, stack);
	const struct site_node *nodes = tables->tree.nodes.items;

	for (; node && !*row_number(&tables->stacks, node, category); node = nodes[node - 1].caller)
		vector_push(&tables->pending, node);

	uint32_t row = node ? *row_number(&tables->stacks, node, category) - 1 : JSON_NULL;
	while (tables->pending.count) {
		node = tables->pending.items[--tables->pending.count];
		vector_push(&tables->stack_prefix, row);
		vector_push(&tables->stack_frame,
			    find_or_add_row(&tables->frames, nodes[node - 1].site, category));
		row = find_or_add_row(&tables->stacks, node, category);
	}
	return row;
}

void firefox_begin_table(struct json *json, const char *name, size_t length)
{
	json_object(json, name);
	json_unsigned(json, "length", length);
}

// As FIREFOX_COLUMN, for a `value` that is a number or JSON_NULL.
#define NUMBER_COLUMN(json, name, count, value)                                                              \
	do {                                                                                                 \
		AUTO_FREE uint32_t *values_ = allocate((count), sizeof(*values_));                           \
		for (size_t row = 0; row < (count); row++)                                                   \
			values_[row] = (value);                                                              \
		json_numbers(json, name, values_, count);                                                    \
	} while (0)

static void write_stacks(struct json *json, const struct firefox_tables *tables)
{
	size_t count = tables->stacks.source.count;

	firefox_begin_table(json, "stackTable", count);
	json_numbers(json, "frame", tables->stack_frame.items, count);
	json_numbers(json, "prefix", tables->stack_prefix.items, count);
	json_numbers(json, "category", tables->stacks.category.items, count);
	json_repeated(json, "subcategory", "0", count);
	json_end_object(json);
}

// The index of `value` in `list`, to which it is added if new.
static uint32_t index_in(firefox_column *list, struct id_map *numbers, uint32_t value)
{
	uint64_t number = id_map_get(numbers, value);

	if (!number) {
		vector_push(list, value);
		id_map_set(numbers, value, number = list->count);
	}
	return (uint32_t)number - 1;
}

static void write_frames(struct json *json, const struct firefox_tables *tables, firefox_column *functions)
{
	AUTO(id_map) struct id_map numbers = {0};
	const struct frame_function *sites = tables->tree.sites.items;
	const struct function *all = tables->tree.paths->functions.items;
	const uint32_t *ids = tables->frames.source.items;
	size_t count = tables->frames.source.count;

	firefox_begin_table(json, "frameTable", count);
	NUMBER_COLUMN(json, "func", count, index_in(functions, &numbers, sites[ids[row]].function));
	json_numbers(json, "category", tables->frames.category.items, count);
	json_repeated(json, "subcategory", "0", count);
	NUMBER_COLUMN(json, "line", count, sites[ids[row]].line ?: JSON_NULL);
	NUMBER_COLUMN(json, "inlineDepth", count, all[sites[ids[row]].function].inlined);
	json_repeated(json, "address", "-1", count);
	json_repeated(json, "innerWindowID", "0", count);
	json_repeated(json, "column", "null", count);
	json_repeated(json, "nativeSymbol", "null", count);
	json_repeated(json, "implementation", "null", count);
	json_end_object(json);
}

static void write_functions(struct json *json, struct firefox_tables *tables, const firefox_column *functions,
			    firefox_column *resources)
{
	AUTO(id_map) struct id_map numbers = {0};
	const struct function *all = tables->tree.paths->functions.items;
	const uint32_t *ids = functions->items;
	size_t count = functions->count;

	firefox_begin_table(json, "funcTable", count);
	NUMBER_COLUMN(json, "name", count, firefox_string(tables, all[ids[row]].name));
	NUMBER_COLUMN(json, "fileName", count,
		      *all[ids[row]].file ? firefox_string(tables, all[ids[row]].file) : JSON_NULL);
	json_array(json, "resource");
	vector_for_each (id, functions) {
		const char *module = module_short_name(all[*id].module);

		json_signed(json, NULL,
			    *module ? (int64_t)index_in(resources, &numbers, firefox_string(tables, module))
				    : -1);
	}
	json_end_array(json);
	json_repeated(json, "isJS", "false", count);
	json_repeated(json, "relevantForJS", "false", count);
	json_repeated(json, "lineNumber", "null", count);
	json_repeated(json, "columnNumber", "null", count);
	json_end_object(json);
}

static void write_resources(struct json *json, const firefox_column *names)
{
	firefox_begin_table(json, "resourceTable", names->count);
	FIREFOX_COLUMN(json, "name", names->count, json_unsigned(json, NULL, names->items[row]));
	FIREFOX_COLUMN(json, "type", names->count, json_unsigned(json, NULL, RESOURCE_UNKNOWN));
	json_repeated(json, "lib", "null", names->count);
	json_repeated(json, "host", "null", names->count);
	json_end_object(json);
}

void firefox_tables_write(struct json *json, struct firefox_tables *tables)
{
	static const char *const symbol_columns[] = {"libIndex", "address", "name", "functionSize", NULL};
	AUTO(vector) firefox_column functions = {0};
	AUTO(vector) firefox_column resources = {0};

	write_stacks(json, tables);
	write_frames(json, tables, &functions);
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
	clear_rows(&tables->stacks);
	clear_rows(&tables->frames);
	tables->stack_prefix.count = tables->stack_frame.count = 0;
	intern_table_free(&tables->strings);
	tables->strings = (struct intern_table){0};
}

void firefox_tables_free(struct firefox_tables *tables)
{
	site_tree_free(&tables->tree);
	free_rows(&tables->stacks);
	free_rows(&tables->frames);
	vector_free(&tables->stack_prefix);
	vector_free(&tables->stack_frame);
	vector_free(&tables->pending);
	intern_table_free(&tables->strings);
}
