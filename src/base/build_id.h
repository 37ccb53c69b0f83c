// The identity of one build of a binary.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

// The kernel reports at most this much, so longer IDs are cut to it everywhere.
enum { BUILD_ID_MAX = 20 };

struct build_id {
	uint8_t size;                // 0 where unknown.
	uint8_t bytes[BUILD_ID_MAX]; // Zeros after `size`.
};

// Ignores `size`, as old perf.data files pad shorter IDs with zeros and do not record it.
static inline bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	return memcmp(a->bytes, b->bytes, BUILD_ID_MAX) == 0;
}
