// Open addressing with linear probing, and removal without tombstones.
#include "base/id_map.h"

#include <string.h>

#include "base/memory.h"

static void grow(struct id_map *map)
{
	struct id_map old = *map;

	map->capacity = old.capacity ? old.capacity * 2 : 8;
	// Not calloc: probing would read each fresh page before writing it, which takes two page faults.
	map->entries = reallocate(NULL, map->capacity, sizeof(*map->entries));
	memset(map->entries, 0, map->capacity * sizeof(*map->entries));
	id_map_for_each (entry, &old)
		*id_map_slot(map, entry->key) = *entry;
	free(old.entries);
}

void id_map_set(struct id_map *map, uint64_t key, uint64_t value)
{
	if (!value) {
		id_map_remove(map, key);
		return;
	}
	// At 5/8 full, linear probing takes about four probes for a miss, and that climbs steeply beyond.
	if (map->count * 8 >= map->capacity * 5)
		grow(map);
	struct id_entry *entry = id_map_slot(map, key);
	map->count += !entry->value;
	*entry = (struct id_entry){.key = key, .value = value};
}

void id_map_put(struct id_map *map, uint64_t key, void *pointer)
{
	id_map_set(map, key, (uintptr_t)pointer);
}

void id_map_remove(struct id_map *map, uint64_t key)
{
	if (!id_map_get(map, key))
		return;
	size_t mask = map->capacity - 1;
	size_t hole = (size_t)(id_map_slot(map, key) - map->entries);

	// Pull back each later entry that the hole would cut off from its home slot.
	for (size_t slot = (hole + 1) & mask; map->entries[slot].value; slot = (slot + 1) & mask) {
		if (((slot - id_map_home(map, map->entries[slot].key)) & mask) >= ((slot - hole) & mask)) {
			map->entries[hole] = map->entries[slot];
			hole = slot;
		}
	}
	map->entries[hole].value = 0;
	map->count--;
}

void id_map_free(struct id_map *map)
{
	free(map->entries);
	*map = (struct id_map){0};
}
