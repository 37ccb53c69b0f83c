// What part of a profile to look at, and how. A zeroed query asks for all wall time.
#pragma once

#include <regex.h>

#include "model/profile.h"

enum view { VIEW_WALL, VIEW_BLAME, VIEW_CRITICAL_PATH };

// A regular expression for frames, as typed and compiled. The query owns `regex`.
struct frame_pattern {
	const char *text;
	regex_t *regex;
};

struct query {
	enum view view;
	unsigned states;   // Bits `1 << STATE_...`; 0 for all.
	const char *event; // NULL for the default.
	bool every_event;  // Take all events' intervals, as `dwell script` does. Weights then have mixed
			   // units.
	// An empty list allows all. These choose whose time is explained: for blame the waiting threads, and
	// for the critical path the thread that it starts from.
	VECTOR(int32_t) pids, tids;
	VECTOR(const char *) comms; // Names or globs.
	const char *cgroup;         // A path or glob, with the cgroups below it; or NULL.
	const char *container;      // A name or glob, or NULL.
	// These go by the stack that is shown, which outside the wall view is the one that is charged.
	VECTOR(struct frame_pattern) focus, ignore;
	uint64_t from_ns, to_ns; // From the recording's start. A `to_ns` of 0 is its end.
	// Only the time inside requests that took longer than this.
	bool only_requests;
	uint64_t slower_than_ns;
	// Regular expressions, or NULL: a wait with a matching frame is idle, or is not. The second prevails.
	const char *idle, *not_idle;
	bool no_inline;
	bool shows_native; // Reports show an interpreter's own frames too.
	bool sleeps_stay;  // Blame leaves a sleep with the sleeper, even if another thread cut it short.
	// If not 0, the critical path is not the first thread's but each other allowed thread's, told apart
	// by `waiter`. No further path is begun once there are this many slices.
	size_t other_paths_limit;
};

void query_free(struct query *query);

// Whether any filter goes by the thread or its process.
bool query_chooses_threads(const struct query *query);
// Whether those filters allow the thread, at a time when it had this name.
bool query_allows(const struct query *query, const struct profile *profile, uint32_t thread, string_id name);
// Whether the thread and time filters allow the call. selection_allows_syscall() also checks its stack.
bool query_allows_syscall(const struct query *query, const struct profile *profile,
			  const struct slow_syscall *call);
// Whether they allow the request, going by its first thread.
bool query_allows_request(const struct query *query, const struct profile *profile,
			  const struct request *request);
// Whether any filter is set.
bool query_is_filtered(const struct query *query);

// "wall", "blame" or "critical-path".
const char *view_name(enum view view);
