// Where a search starts in an open-addressed table.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Multiplicative hashing, by 2^64 divided by the golden ratio. `capacity` is a power of two.
static inline size_t hash_slot(uint64_t key, size_t capacity)
{
	unsigned __int128 product = (unsigned __int128)key * UINT64_C(0x9e3779b97f4a7c15);

	return ((uint64_t)(product >> 64) ^ ((uint64_t)product >> 32)) & (capacity - 1);
}
