// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Where the current thread's stacks end, found without its mappings.
#pragma once

#include "sources/bpf/program/arch/machine.h"

enum {
	RED_ZONE_BYTES = 128,
	STACK_REACH_BYTES = 1 << 27, // Farther than this below a stack's top, an address is on another stack.
};

struct range {
	uint64_t start, end;
};

INLINE bool is_below(uint64_t sp, uint64_t top)
{
	return sp <= top && top - sp < STACK_REACH_BYTES;
}

// Go's `g` begins with its stack's bounds, and links to its thread's `m`, which begins with the `g` of the
// thread's own stack. These offsets hold in every release since 1.4.
enum { G_STACK_LOW = 0, G_STACK_HIGH = 8, G_M = 48, G_SAVED_SP = 56 };

INLINE uint64_t go_thread_of(uint64_t g)
{
	uint64_t m = g >= 0x10000 ? read_word(g + G_M) : 0;
	uint64_t g0 = read_word(m);

	return g0 && g0 != m && read_word(g0 + G_M) == m &&
			       read_word(g0 + G_STACK_LOW) < read_word(g0 + G_STACK_HIGH)
		       ? m
		       : 0;
}

// The thread's `m` if it runs Go, else 0. Go keeps `g` in thread-local storage, and in a register.
__noinline uint64_t go_thread(uint64_t pointer, uint64_t in_register)
{
	return go_thread_of(read_word(pointer + GO_THREAD_LOCAL_OFFSET)) ?: go_thread_of(in_register);
}

// The goroutine that an `m` is running, or 0. Its offset varies with the release.
__noinline uint64_t go_current(uint64_t m)
{
	enum { FIRST_OFFSET = 176, LAST_OFFSET = 208 };
	uint64_t g0 = read_word(m);

#pragma nounroll
	for (int offset = FIRST_OFFSET; offset <= LAST_OFFSET; offset += 8) {
		uint64_t g = read_word(m + offset);

		if (g && g != g0 && read_word(g + G_M) == m)
			return g;
	}
	return 0;
}

INLINE struct range go_stack(uint64_t g)
{
	return g ? (struct range){read_word(g + G_STACK_LOW), read_word(g + G_STACK_HIGH)}
		 : (struct range){0};
}

// The part of a goroutine's stack that may be in use while its thread is on another stack.
INLINE struct range go_suspended_stack(uint64_t g)
{
	enum { WHOLE_BYTES = 32768, MARGIN_BYTES = 4096 }; // A call into the vDSO does not save SP.
	struct range stack = go_stack(g);
	uint64_t saved_sp = read_word(g + G_SAVED_SP);

	if (stack.end - stack.start > WHOLE_BYTES && saved_sp > stack.start + MARGIN_BYTES &&
	    saved_sp < stack.end)
		stack.start = saved_sp - MARGIN_BYTES;
	return stack;
}
