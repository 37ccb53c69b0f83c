// Edit distance between words.
#include "cli/spelling.h"

#include <ctype.h>
#include <string.h>

#include "base/number.h"

enum {
	LENGTH_MAX = 64, // Longer words are not typed by hand, and get no suggestion.
	// One slip is allowed for every three letters, rounded down. More would suggest "stacks" for "start".
	LETTERS_PER_SLIP = 3,
};

static int letter(const char *word, size_t position)
{
	return tolower((unsigned char)word[position - 1]);
}

// The fewest insertions, deletions, changes and swaps of neighbours that turn one into the other, ignoring
// case.
static size_t distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	size_t table[LENGTH_MAX + 1][LENGTH_MAX + 1];

	for (size_t i = 0; i <= a_length; i++) {
		for (size_t j = 0; j <= b_length; j++) {
			size_t best = i + j;

			if (i && j)
				best = MIN(MIN(table[i - 1][j], table[i][j - 1]) + 1,
					   table[i - 1][j - 1] + (letter(a, i) != letter(b, j)));
			if (i > 1 && j > 1 && letter(a, i) == letter(b, j - 1) &&
			    letter(a, i - 1) == letter(b, j))
				best = MIN(best, table[i - 2][j - 2] + 1);
			table[i][j] = best;
		}
	}
	return table[a_length][b_length];
}

void spelling_offer(struct spelling *spelling, const char *word)
{
	size_t typed_length = strlen(spelling->typed), length = strlen(word);

	if (typed_length > LENGTH_MAX || length > LENGTH_MAX)
		return;

	size_t allowed = MAX(typed_length, length) / LETTERS_PER_SLIP;
	size_t slips = distance(spelling->typed, typed_length, word, length);
	// A word that was cut short, or carried on, is a last resort.
	if (MIN(typed_length, length) >= LETTERS_PER_SLIP &&
	    strncasecmp(spelling->typed, word, MIN(typed_length, length)) == 0)
		slips = MIN(slips, allowed);
	if (slips <= allowed && (!spelling->best || slips < spelling->best_distance)) {
		spelling->best = word;
		spelling->best_distance = slips;
	}
}
