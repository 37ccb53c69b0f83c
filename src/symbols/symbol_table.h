// Names by address. Of several names for one address, it gives the one that a user would recognise.
#pragma once

#include "symbols/range_index.h"

// In rising order of preference.
enum symbol_rank {
	RANK_LABEL, // Has no size of its own, so any symbol that has one goes before it.
	RANK_LOCAL,
	RANK_WEAK,
	RANK_GLOBAL,
};

struct table_symbol {
	const char *name;
	enum symbol_rank rank;
};

// Whether `a` is the better-known name: `read` beats `__read`, `raise` beats `gsignal`, and `open` `open64`.
bool symbol_is_better_alias(const struct table_symbol *a, const struct table_symbol *b);

// A zeroed table is empty.
struct symbol_table {
	VECTOR(struct table_symbol) symbols;
	struct range_index index;
};

// The name is not copied.
void symbol_table_add(struct symbol_table *table, uint64_t start, uint64_t size, const char *name,
		      enum symbol_rank rank);
// Ends each label where the next symbol starts.
void symbol_table_clip_labels(struct symbol_table *table);
// NULL where no symbol holds the address. `start`, which may be NULL, receives the symbol's.
const char *symbol_table_find(struct symbol_table *table, uint64_t address, uint64_t *start);
void symbol_table_free(struct symbol_table *table);
DEFINE_AUTO_VALUE(symbol_table)
