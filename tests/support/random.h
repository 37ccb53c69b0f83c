// A seeded generator, so that a property test fails the same way every time.
#pragma once

#include <stdint.h>

static inline uint64_t random_below(uint64_t *state, uint64_t limit)
{
	*state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
	return (*state >> 24) % limit;
}
