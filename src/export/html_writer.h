// What the tables of a recording's page share: its strings, its stacks and its clock.
#pragma once

#include "analysis/selection/selection.h"
#include "base/number.h"
#include "export/html_page.h"
#include "export/site_tree.h"

struct html_writer {
	FILE *out;
	const struct selection *chosen; // What the page opens with.
	const struct profile *profile;
	struct table_builder table; // The one that is being written.

	struct site_tree tree;
	struct intern_table strings, thread_names;
	struct id_map string_of_id, folded_nodes;
};

struct html_writer html_writer_make(FILE *out, const struct selection *chosen);
void html_writer_free(struct html_writer *writer);
DEFINE_AUTO_VALUE(html_writer)

// Each gives an index into the page's strings, of which the first is empty.
uint32_t html_text(struct html_writer *writer, const char *text);
uint32_t html_string(struct html_writer *writer, string_id id);
// An index into the table of threads' names.
uint32_t html_thread_name(struct html_writer *writer, string_id name);
// The stack's node; 0 for no stack.
uint32_t html_node(struct html_writer *writer, stack_id stack);

static inline uint64_t html_time(const struct html_writer *writer, uint64_t time_ns)
{
	return saturating_sub(time_ns, writer->profile->info.start_ns);
}

#define HTML_ADD_ROW(writer, ...)                                                                            \
	do {                                                                                                 \
		uint64_t row_[] = {__VA_ARGS__};                                                             \
		(writer)->table.column_count = COUNT_OF(row_);                                               \
		table_add_row(&(writer)->table, row_);                                                       \
	} while (0)

// Puts the rows so far into the page. The next table has no delta columns until it sets them.
bool html_end_table(struct html_writer *writer, const char *name, struct error *err);
// Writes the tables that the indexes above refer to, so it comes after all others.
bool html_add_shared_tables(struct html_writer *writer, struct error *err);
