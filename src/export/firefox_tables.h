// One thread's strings, functions, frames and stacks in the Firefox Profiler's format.
#pragma once

#include "base/json.h"
#include "export/site_tree.h"
#include "export/slice_categories.h"

typedef VECTOR(uint32_t) firefox_column;

// A table whose rows each stand for one node or site of the tree, in one category.
struct firefox_rows {
	firefox_column source, category;
	firefox_column number_of[CATEGORY_COUNT]; // By node or site: its row plus one, or 0.
};

// Start with `tree.paths` set and the rest zeroed. The tree serves all threads, and the rest only one.
struct firefox_tables {
	struct site_tree tree;
	struct firefox_rows stacks, frames;
	firefox_column stack_prefix, stack_frame;
	firefox_column pending;
	struct intern_table strings;
};

uint32_t firefox_string(struct firefox_tables *tables, const char *text);
uint32_t firefox_stack(struct firefox_tables *tables, stack_id stack, unsigned category);
// Adds the tables to the thread's object, and empties them for the next thread.
void firefox_tables_write(struct json *json, struct firefox_tables *tables);
void firefox_tables_free(struct firefox_tables *tables);
DEFINE_AUTO_VALUE(firefox_tables)

// A table is an object with its length and an array for each column. In `value`, `row` is the row's index.
#define FIREFOX_COLUMN(json, name, count, value)                                                             \
	do {                                                                                                 \
		json_array(json, name);                                                                      \
		for (size_t row = 0; row < (count); row++)                                                   \
			value;                                                                               \
		json_end_array(json);                                                                        \
	} while (0)

void firefox_begin_table(struct json *json, const char *name, size_t length);
