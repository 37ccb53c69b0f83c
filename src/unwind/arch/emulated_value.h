// The values that each architecture's emulate_code.c tracks as it follows machine code.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// What a register holds, in terms of SP, FP or the link register where the emulation began.
struct value {
	enum {
		VALUE_UNKNOWN,
		VALUE_SUM,   // `base` plus `offset`.
		VALUE_LOADED // The word at that address.
	} kind;
	unsigned base;
	int64_t offset;
};

static inline struct value moved(struct value value, int64_t distance)
{
	return value.kind == VALUE_SUM ? (struct value){VALUE_SUM, value.base, value.offset + distance}
				       : (struct value){0};
}

static inline bool same_sum(struct value a, struct value b)
{
	return a.kind == VALUE_SUM && b.kind == VALUE_SUM && a.base == b.base && a.offset == b.offset;
}
