// What part of a profile to look at, and how. A zeroed query asks for all wall time.
#pragma once

#include "model/profile.h"

enum view { VIEW_WALL, VIEW_BLAME, VIEW_CRITICAL_PATH };

struct query {
	enum view view;
	unsigned states;   // Bits `1 << STATE_...`; 0 for all.
	const char *event; // NULL for the default.
	bool every_event;  // Also take the spans of all other events, for listing: weights then mix units.
	// An empty list allows all. These choose whose time is explained: for blame the waiting threads, and
	// for the critical path the thread that it starts from.
	VECTOR(int32_t) pids, tids;
	VECTOR(const char *) comms;
	uint64_t from_ns, to_ns; // From the recording's start. A `to_ns` of 0 is its end.
	bool no_inline;
	bool sleeps_stay; // Blame leaves a sleep with the sleeper, even if another thread cut it short.
};

void query_free(struct query *query);

// Whether the PID, TID and name filters allow the thread, at a time when it had this name.
bool query_allows(const struct query *query, const struct profile *profile, uint32_t thread, string_id name);
// Whether the thread and time filters allow the call.
bool query_allows_call(const struct query *query, const struct profile *profile, const struct call *call);
// Whether any filter is set.
bool query_is_filtered(const struct query *query);

// "wall", "blame" or "critical-path".
const char *view_name(enum view view);
