// Says in words where in the program some time went.
#pragma once

#include "analysis/summary/profile_rows.h"

struct place {
	function_id call_site; // 0 where the time has no one place.
	uint64_t weight;       // That is there.
	char *text; // "in fdatasync under commit, called from save", or "". Safe to print; the caller frees
		    // it.
};

// The call site with most of the branches' weight, and what most of that had in common. With `names_leaf`,
// the text begins with the library function that the program called.
struct place place_of_branches(const struct selection *selection, const struct branch *branches, size_t count,
			       bool names_leaf);
// The same for a sentence above the rows, which have the addresses. A call site without a name is called
// after its binary, as `[sleep]`, unless only its address tells it from another row's. `rows` may be NULL.
struct place place_among(const struct selection *selection, const struct profile_rows *rows,
			 const struct branch *branches, size_t count, bool names_leaf);
// One call site, likewise. Safe to print; the caller frees it.
char *function_text_among(const struct paths *paths, const struct profile_rows *rows, function_id id);
