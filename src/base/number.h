// Small arithmetic, time units and the clock that all live events are stamped with.
#pragma once

#include <stdbool.h>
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
static inline uint64_t saturating_sub(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}

// value * numerator / denominator without overflow; 0 for a denominator of 0.
static inline uint64_t scale(uint64_t value, uint64_t numerator, uint64_t denominator)
{
	return denominator ? (uint64_t)((unsigned __int128)value * numerator / denominator) : 0;
}

// Whether `part` is at least that share of `whole`.
static inline bool reaches(uint64_t part, uint64_t whole, unsigned percent)
{
	return part >= scale(whole, percent, 100);
}

// A number below `limit` for each `index`. Consecutive indexes give numbers that are spread evenly and never
// fall into a short cycle, as they are the fractional parts of multiples of the golden ratio.
static inline uint64_t scatter(uint64_t index, uint64_t limit)
{
	return (uint64_t)((unsigned __int128)(index * UINT64_C(0x9e3779b97f4a7c15)) * limit >> 64);
}

static inline uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

// The kernel's own CLOCK_MONOTONIC, which BPF and perf events use. In a time namespace, clock_gettime() and
// absolute timers are shifted from it, so set those by clock_ns().
uint64_t monotonic_ns(void);
