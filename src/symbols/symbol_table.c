// Chooses among the symbols that hold an address.
#include "symbols/symbol_table.h"

#include "base/number.h"

void symbol_table_add(struct symbol_table *table, uint64_t start, uint64_t size, const char *name,
		      enum symbol_rank rank)
{
	range_index_add(&table->index, start, start + size, table->symbols.count);
	vector_push(&table->symbols, (struct table_symbol){name, rank});
}

void symbol_table_clip_labels(struct symbol_table *table)
{
	uint64_t next_start = UINT64_MAX;

	range_index_prepare(&table->index);
	for (size_t i = table->index.ranges.count; i--;) {
		struct indexed_range *range = &table->index.ranges.items[i];

		if (table->symbols.items[range->value].rank == RANK_LABEL)
			range->end = MIN(range->end, next_start);
		if (i && range[-1].start < range->start)
			next_start = range->start;
	}
	range_index_prepare(&table->index);
}

bool symbol_is_better_alias(const struct table_symbol *a, const struct table_symbol *b)
{
	int order = COMPARE(strspn(b->name, "_"), strspn(a->name, "_"));

	if (!order)
		order = COMPARE(a->rank, b->rank);
	if (!order)
		order = COMPARE(strcspn(b->name, "@"), strcspn(a->name, "@"));
	return (order ?: strcmp(b->name, a->name)) > 0;
}

static bool is_better(const struct symbol_table *table, const struct indexed_range *candidate,
		      const struct indexed_range *best)
{
	const struct table_symbol *a = &table->symbols.items[candidate->value];
	const struct table_symbol *b = &table->symbols.items[best->value];

	if ((a->rank == RANK_LABEL) != (b->rank == RANK_LABEL))
		return b->rank == RANK_LABEL;
	return candidate->start == best->start && symbol_is_better_alias(a, b);
}

const char *symbol_table_find(struct symbol_table *table, uint64_t address, uint64_t *start)
{
	const struct indexed_range *best = range_index_find(&table->index, address);

	if (!best)
		return NULL;
	for (const struct indexed_range *range = best;
	     (range = range_index_next(&table->index, range, address));)
		if (is_better(table, range, best))
			best = range;
	if (start)
		*start = best->start;
	return table->symbols.items[best->value].name;
}

void symbol_table_free(struct symbol_table *table)
{
	vector_free(&table->symbols);
	range_index_free(&table->index);
}
