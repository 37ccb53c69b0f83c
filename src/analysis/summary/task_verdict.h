// What the verdict says of parked tasks.
#pragma once

#include "analysis/summary/verdict.h"

struct task_verdict {
	VECTOR(struct finding) findings; // Their call sites are functions of the overview's own selection.
	char *sentence;                  // NULL if there is nothing to say.
	bool leads;                      // Tasks were held up for longer than threads ran or were held up.
};

// The caller takes over the findings and the sentence.
struct task_verdict task_verdict_find(const struct overview *overview, bool are_threads_idle);
