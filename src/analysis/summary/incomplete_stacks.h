// How much of a selection lacks a whole stack, why, and what would fix it.
#pragma once

#include "analysis/selection/selection.h"

// The texts last as long as the profile.
struct incomplete_reason {
	const char *reason;
	const char *binary; // Where the walk stopped, or "". Untrusted.
	const char *fix;    // Or "".
	uint64_t weight;
};

struct incomplete_stacks {
	VECTOR(struct incomplete_reason) all; // Heaviest first.
	uint64_t whole_weight;
};

struct incomplete_stacks incomplete_stacks_find(const struct selection *selection);
void incomplete_stacks_free(struct incomplete_stacks *incomplete);
DEFINE_AUTO_VALUE(incomplete_stacks)
