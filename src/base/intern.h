// Gives each distinct run of bytes a dense 32-bit ID, from 0 in order of arrival. A zeroed table is empty.
#pragma once

#include "base/arena.h"
#include "base/id_map.h"
#include "base/vector.h"

struct interned {
	const char *bytes; // Never moves; aligned to 8 bytes, and followed by a NUL.
	size_t size;
};

struct intern_table {
	VECTOR(struct interned) values;
	struct id_map by_hash;
	struct arena arena;
};

// A struct used as a key must have no padding.
uint32_t intern(struct intern_table *table, const void *bytes, size_t size);
void intern_table_free(struct intern_table *table);
DEFINE_AUTO_VALUE(intern_table)
