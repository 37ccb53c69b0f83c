// Small arithmetic, time units and the clock that all live events are stamped with.
#pragma once

#include <stdint.h>
#include <sys/param.h> // MIN, MAX
#include <time.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
// Negative, zero or positive, for qsort.
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

// a - b, or 0 where b is larger.
static inline uint64_t excess(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}

// value * numerator / denominator without overflow; 0 for a denominator of 0.
static inline uint64_t scale(uint64_t value, uint64_t numerator, uint64_t denominator)
{
	return denominator ? (uint64_t)((unsigned __int128)value * numerator / denominator) : 0;
}

static inline uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

static inline uint64_t monotonic_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}
