// What `dwell top` shows: the report's analysis of the last seconds, and the user's choices.
#pragma once

#include "analysis/requests/request_groups.h"
#include "analysis/summary/overview.h"

enum top_order { BY_TIME, BY_WAITS, BY_LONGEST, BY_NAME, TOP_ORDER_COUNT };
enum top_filter { FILTER_FRAMES, FILTER_THREADS, TOP_FILTER_COUNT };

// A row of the report: of the threads' time, or of parked tasks'.
struct top_row {
	const struct profile_row *of_threads; // Exactly one of these two is set.
	const struct task_wait *of_tasks;
	const struct paths *paths;
	const struct branch *branches;
	size_t branch_count;
	struct tally tally;
	const char *state; // "running", or the kind of wait.
	char *name;        // "save (fdatasync)", or "" for a wait that has no one place.
	bool is_idle;
	unsigned section; // Rows are sorted within theirs.
};

// Start with a zeroed one, and set `query`'s patterns for what is idle and its choice of frames.
struct top_view {
	struct query query;
	char *filters[TOP_FILTER_COUNT]; // NULL for none.
	enum top_order order;
	bool is_paused;
	bool shows_stacks; // Of the selected row. The profile then stays, as if paused.
	size_t selected, first_row, first_stack_line;

	struct profile *profile; // NULL until the first one.
	struct selection *selection;
	struct overview *overview; // NULL without a selection.
	struct request_groups requests;
	VECTOR(struct top_row) rows;
};

void top_view_free(struct top_view *view);

// Takes over the profile. In this and the next two, the selection stays on its row if it can.
void top_view_show(struct top_view *view, struct profile *profile);
void top_view_sort(struct top_view *view, enum top_order order);
// A regular expression as for --focus, or a name or glob as for --comm. "" removes the filter.
bool top_view_filter(struct top_view *view, enum top_filter filter, const char *text, struct error *err);
