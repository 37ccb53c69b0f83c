// The identity of one build of a binary.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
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

struct build_id_text {
	char text[2 * BUILD_ID_MAX + 1];
};

// In hex digits; empty where unknown.
static inline struct build_id_text build_id_text(const struct build_id *build_id)
{
	struct build_id_text hex = {""};

	for (size_t i = 0; i < build_id->size && i < BUILD_ID_MAX; i++)
		snprintf(hex.text + 2 * i, 3, "%02x", build_id->bytes[i]);
	return hex;
}
