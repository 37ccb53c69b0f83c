// A hash map from 64-bit keys to non-zero 64-bit values or pointers. A zeroed one is empty.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/cleanup.h"
#include "base/hash_slot.h"

struct id_entry {
	uint64_t key;
	union {
		uint64_t value; // 0 marks a free slot.
		void *pointer;
	};
};

struct id_map {
	struct id_entry *entries;
	size_t count, capacity;
};

static inline size_t id_map_home(const struct id_map *map, uint64_t key)
{
	return hash_slot(key, map->capacity);
}

// The slot that holds `key`, or the free one where it would go. The map must have slots.
static inline struct id_entry *id_map_slot(const struct id_map *map, uint64_t key)
{
	size_t slot = id_map_home(map, key);

	while (map->entries[slot].value && map->entries[slot].key != key)
		slot = (slot + 1) & (map->capacity - 1);
	return &map->entries[slot];
}

// 0 or NULL where the key is absent.
static inline uint64_t id_map_get(const struct id_map *map, uint64_t key)
{
	return map->count ? id_map_slot(map, key)->value : 0;
}

static inline void *id_map_find(const struct id_map *map, uint64_t key)
{
	return map->count ? id_map_slot(map, key)->pointer : NULL;
}

// A value of 0 or NULL removes the key.
void id_map_set(struct id_map *map, uint64_t key, uint64_t value);
void id_map_put(struct id_map *map, uint64_t key, void *pointer);
void id_map_remove(struct id_map *map, uint64_t key);
void id_map_free(struct id_map *map);
DEFINE_AUTO_VALUE(id_map)

// The map must not gain or lose keys meanwhile.
#define id_map_for_each(entry, map)                                                                          \
	for (struct id_entry *entry = (map)->entries; entry && entry < (map)->entries + (map)->capacity;     \
	     entry++)                                                                                        \
		if (entry->value)
