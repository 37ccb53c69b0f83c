// Encoding and decoding of tables.
#include "store/column_table.h"

#include "store/format.h"

void table_add_row(struct table_builder *table, const uint64_t *row)
{
	for (unsigned i = 0; i < table->column_count; i++) {
		bool is_delta = table->delta_columns >> i & 1;

		bytes_add_uleb(&table->columns[i], is_delta ? zigzag(row[i] - table->previous[i]) : row[i]);
		table->previous[i] = row[i];
	}
	table->row_count++;
}

static bool is_all_zeros(const byte_vector *column)
{
	vector_for_each (byte, column)
		if (*byte)
			return false;
	return true;
}

void table_encode(struct table_builder *table, byte_vector *out)
{
	bytes_add_uleb(out, table->row_count);
	for (unsigned i = 0; i < table->column_count; i++) {
		byte_vector *column = &table->columns[i];

		bytes_add_uleb(out, table->delta_columns >> i & 1);
		bytes_add_sized(out, column->items, is_all_zeros(column) ? 0 : column->count);
		column->count = 0;
		table->previous[i] = 0;
	}
	table->row_count = 0;
}

void table_builder_free(struct table_builder *table)
{
	for (unsigned i = 0; i < TABLE_COLUMNS_MAX; i++)
		vector_free(&table->columns[i]);
}

struct table table_open(struct cursor in, unsigned column_count)
{
	struct table table = {.rows_left = cursor_uleb(&in)};

	for (unsigned i = 0; i < column_count && cursor_left(&in); i++) {
		uint64_t encoding = cursor_uleb(&in);
		struct cursor column = cursor_slice(&in, cursor_uleb(&in));

		if (encoding > 1)
			cursor_fail(&in);
		if (column.size)
			table.stored[table.stored_count++] = (struct stored_column){column, i, encoding};
	}
	table.failed = in.failed;
	return table;
}

static inline uint64_t next_number(struct cursor *in, bool *failed)
{
	// Most numbers take one byte, and loading a recording is mostly this.
	if (cursor_left(in) && in->bytes[in->position] < 0x80)
		return in->bytes[in->position++];
	uint64_t number = cursor_uleb(in);
	*failed |= in->failed;
	return number;
}

bool table_next(struct table *table)
{
	bool failed = table->failed;

	if (failed || !table->rows_left)
		return false;
	table->rows_left--;
	for (unsigned i = 0, count = table->stored_count; i < count; i++) {
		struct stored_column *column = &table->stored[i];
		uint64_t number = next_number(&column->in, &failed), *cell = &table->row[column->index];

		*cell = column->is_delta ? *cell + unzigzag(number) : number;
	}
	table->failed = failed;
	return !failed;
}
