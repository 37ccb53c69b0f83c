// Adds up the time that went to each file, socket, pipe and file lock, and to each cause of waiting for a
// CPU.
#pragma once

#include "analysis/selection/selection.h"

struct target_total {
	struct wait_target target; // Its PID is 0 where the total covers several processes of one name.
	uint64_t weight, count;
};

typedef VECTOR(struct target_total) target_total_list;

struct target_totals {
	target_total_list blocked;   // Heaviest first, but those that wait for work after all others.
	target_total_list cpu_queue; // Heaviest first.
};

struct target_totals target_totals_find(const struct selection *selection);
void target_totals_free(struct target_totals *totals);
// Adds up the entries that have one target, and sorts them as above.
void target_totals_combine(target_total_list *list);

// "file", "socket", "pipe" or "lock"; for the CPU queue "throttled", "busy" or "wake-up".
const char *target_kind_name(enum wait_target_kind kind);
// "listening", "awaiting request", "owing reply" or "awaiting reply"; NULL where unknown.
const char *socket_role_name(enum socket_role role);
// New text to follow "waiting for", as "a reply from 127.0.0.1:5432" or "the lock on /run/job, held by cron
// (812)". Its names are untrusted.
char *target_phrase(const struct catalog *catalog, const struct wait_target *target);
