// Joins one thread's samples, waits and calls to their deferred user stacks, for every source.
#pragma once

#include "model/catalog_remap.h"

// More than this many waiting for one stack are given up on, to bound memory.
enum { DEFERRED_STACKS_HELD_MAX = 1 << 20 };

struct deferred {
	uint64_t cookie; // 0 where the stack is whole already. Otherwise it holds only the kernel side.
	bool is_syscall;
	union {
		struct interval interval;
		struct slow_syscall call;
	};
};

// Set `catalog`, `release` and `context`, and zero the rest. Everything added is released exactly once.
struct deferred_stacks {
	struct catalog *catalog;
	void (*release)(void *context, const struct deferred *joined);
	void *context;

	VECTOR(struct deferred) held;
	uint64_t last_cookie; // Kept so that a sample which comes after its stack still joins.
	stack_id last_stack;
};

void deferred_stacks_add(struct deferred_stacks *deferred_stacks, const struct deferred *item);
// Releases all that is held. What has another cookie will never get its stack, and is marked truncated.
void deferred_stacks_user_stack(struct deferred_stacks *deferred_stacks, uint64_t cookie,
				stack_id user_stack);
// For an exit, an exec or the end: releases all that is held as truncated, and frees the deferred stacks's
// memory. The last user stack stays, for the call that made the exec.
void deferred_stacks_give_up(struct deferred_stacks *deferred_stacks);
void deferred_stacks_remap(struct deferred_stacks *deferred_stacks, struct catalog_remap *remap);
