// Who kept whom waiting, in brief: for each of the heaviest waits, the few places that it is charged to.
#pragma once

#include "analysis/summary/profile_rows.h"
#include "analysis/waits/wakeup_graph.h"

// Threads of one name and entry function.
struct blocker {
	string_id name;
	path_id collapsed;       // The deepest that holds most of their share.
	uint64_t weight;         // Their whole share.
	enum thread_state state; // What most of it was.
};

struct blame_summary {
	const struct profile_row *row;   // NULL for the first thread's critical path through other threads.
	uint64_t weight;                 // Of a row, only the waits that threads ended.
	VECTOR(struct blocker) blockers; // Heaviest first.
};

struct blame_summaries {
	VECTOR(struct blame_summary) all;
};

// Empty without wakers, and outside the wall view. `rows` must outlive the result.
struct blame_summaries blame_summaries_find(const struct selection *selection,
					    struct collapsed_paths *collapsed_paths,
					    const struct profile_rows *rows, size_t limit);
void blame_summaries_free(struct blame_summaries *causes);
DEFINE_AUTO_VALUE(blame_summaries)
