// Joins one thread's samples, waits and calls to their deferred user stacks, for every source.
#pragma once

#include "model/transplant.h"

// More than this many waiting for one stack are given up on, to bound memory.
enum { JOINER_HELD_MAX = 1 << 20 };

struct deferred {
	uint64_t cookie; // 0 where the stack is whole already. Otherwise it holds only the kernel side.
	bool is_call;
	union {
		struct span span;
		struct call call;
	};
};

// Set `catalog`, `release` and `context`, and zero the rest. Everything added is released exactly once.
struct joiner {
	struct catalog *catalog;
	void (*release)(void *context, const struct deferred *joined);
	void *context;

	VECTOR(struct deferred) held;
	uint64_t last_cookie; // Kept so that a sample which comes after its stack still joins.
	stack_id last_stack;
};

void joiner_add(struct joiner *joiner, const struct deferred *item);
// Releases all that is held. What has another cookie will never get its stack, and is marked truncated.
void joiner_user_stack(struct joiner *joiner, uint64_t cookie, stack_id user_stack);
// For an exit, an exec or the end: releases all that is held as truncated, and frees the joiner's memory.
// The last user stack stays, for the call that made the exec.
void joiner_give_up(struct joiner *joiner);
void joiner_transplant(struct joiner *joiner, struct transplant *transplant);
