// Rows of integers, stored column by column so that they compress well.
#pragma once

#include "base/bytes.h"
#include "base/cleanup.h"
#include "base/cursor.h"

enum { TABLE_COLUMNS_MAX = 20 };

// A zeroed one is empty.
struct table_builder {
	size_t row_count;
	unsigned column_count;
	uint32_t delta_columns; // A bit for each column that holds differences from the row before.
	uint64_t previous[TABLE_COLUMNS_MAX];
	byte_vector columns[TABLE_COLUMNS_MAX];
};

void table_add_row(struct table_builder *table, const uint64_t *row);
// Appends the encoded table to `out`, and leaves it without rows.
void table_encode(struct table_builder *table, byte_vector *out);
void table_builder_free(struct table_builder *table);
DEFINE_AUTO_VALUE(table_builder)

struct table {
	uint64_t rows_left;
	uint64_t row[TABLE_COLUMNS_MAX]; // A column that the file lacks is 0.
	bool failed;
	unsigned stored_count;
	struct stored_column {
		struct cursor in;
		unsigned index;
		bool is_delta;
	} stored[TABLE_COLUMNS_MAX];
};

// Columns after the first `column_count` are skipped.
struct table table_open(struct cursor in, unsigned column_count);
// Fills in `row`. False at the end, or with `failed` set.
bool table_next(struct table *table);
