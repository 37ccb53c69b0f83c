// The few sentences that say where the time went and why. The report, its JSON and the page all show these.
#pragma once

#include "analysis/selection/call_paths.h"

enum { VERDICT_LABEL_WIDTH = 50 }; // Of a function or a command line in a sentence.

// A share of the time that is not idle, and how it was spent.
struct finding {
	uint64_t weight;
	enum thread_state state;
	enum wait_kind wait_kind;
	function_id call_site; // 0 if it has no one place.
	char *text;            // "waiting for the disk in fdatasync under commit"
	bool is_of_tasks;      // The weight is the time of parked tasks, which is no part of the threads'.
};

// All texts are safe to print. It is empty unless the selection is of wall time, and has some.
struct verdict {
	VECTOR(struct finding) findings; // Heaviest first, those of threads and of tasks apart.
	VECTOR(char *) sentences;
	char *text; // The sentences, with a space between each two.
};

struct overview;
// The rest of the overview must be complete.
struct verdict verdict_find(const struct overview *overview);
// The findings of a complete overview, as "waiting for a lock in save.", and who was behind the first.
// NULL without findings. The caller frees it.
char *verdict_main_cause(const struct overview *overview);
void verdict_free(struct verdict *verdict);
