// Finds the requests, system calls and waits that set off the flight recorder, and says what they were.
#pragma once

#include "analysis/selection/query.h"

enum trigger_kind { TRIGGER_REQUEST, TRIGGER_SYSCALL, TRIGGER_WAIT, TRIGGER_KIND_COUNT };

// "request", "syscall" or "wait".
const char *trigger_kind_name(enum trigger_kind kind);

struct triggers {
	uint64_t slower_than_ns[TRIGGER_KIND_COUNT]; // 0 where that kind does not trigger.
	const char *idle, *not_idle;                 // As in struct query.
};

// It holds no IDs, so it is true of any profile that covers its time.
struct slow_event {
	enum trigger_kind kind;
	uint64_t start_ns, end_ns;
	int32_t tid; // 0 where unknown.
	bool began_earlier, is_unfinished;
};

typedef VECTOR(struct slow_event) slow_event_list;

// Those that ended after `since_ns`, and unfinished waits that became slow after it, longest first.
// The profile's earlier time is evidence of what is idle.
slow_event_list slow_events_find(const struct profile *profile, const struct triggers *triggers,
				 uint64_t since_ns);
// A few sentences on the first of them and its cause. Safe to print; the caller frees it.
char *slow_events_text(const struct profile *profile, const slow_event_list *events);
