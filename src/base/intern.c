// Interning over a hash map.
#include "base/intern.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

uint32_t intern(struct intern_table *table, const void *bytes, size_t size)
{
	uint64_t key = XXH3_64bits(bytes, size);

	// Different bytes with the same hash take the next free key.
	for (uint64_t found; (found = id_map_get(&table->by_hash, key)); key++) {
		const struct interned *value = &table->values.items[found - 1];

		if (value->size == size && (!size || memcmp(value->bytes, bytes, size) == 0))
			return (uint32_t)found - 1;
	}
	vector_push(&table->values, (struct interned){arena_copy(&table->arena, bytes, size), size});
	id_map_set(&table->by_hash, key, table->values.count);
	return (uint32_t)table->values.count - 1;
}

void intern_table_free(struct intern_table *table)
{
	vector_free(&table->values);
	id_map_free(&table->by_hash);
	arena_free(&table->arena);
}
