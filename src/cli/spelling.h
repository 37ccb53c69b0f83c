// Finds the word that a mistyped one was meant to be.
#pragma once

#include <stddef.h>

// Start with `struct spelling spelling = {.typed = word}`, and offer it each known word.
struct spelling {
	const char *typed;
	const char *best; // The closest so far, or NULL while none is close. The first wins a tie.
	size_t best_distance;
};

void spelling_offer(struct spelling *spelling, const char *word);
