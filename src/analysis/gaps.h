// How much of a selection lacks a whole stack, why, and what would fix it.
#pragma once

#include "analysis/selection.h"

// The texts last as long as the profile.
struct gap {
	const char *reason;
	const char *binary; // Where the walk stopped, or "". Untrusted.
	const char *fix;    // Or "".
	uint64_t weight;
};

struct gaps {
	VECTOR(struct gap) all; // Heaviest first.
	uint64_t whole_weight;
};

struct gaps gaps_find(const struct selection *selection);
void gaps_free(struct gaps *gaps);
DEFINE_AUTO_VALUE(gaps)
