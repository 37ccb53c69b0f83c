// Which service, container and cgroup each process belongs to, and the time of each of those.
#pragma once

#include "analysis/selection/selection.h"

enum grouping { BY_SERVICE, BY_CONTAINER, BY_CGROUP, GROUPING_COUNT };

// "service", "container" or "cgroup".
const char *grouping_name(enum grouping grouping);

// Its texts last as long as it does.
struct process_sets {
	struct intern_table names;  // Untrusted. The empty one is for processes that are in none.
	VECTOR(uint32_t) of_thread; // An index into the names.
};

// A service is named after its container, or else its systemd unit, or else its program.
struct process_sets process_sets_find(const struct profile *profile, enum grouping grouping);
void process_sets_free(struct process_sets *sets);
DEFINE_AUTO_VALUE(process_sets)

struct set_total {
	const char *name;
	uint32_t index; // Into the names.
	uint32_t processes;
	struct thread_total total;
};

typedef VECTOR(struct set_total) set_totals;

// Those that have any weight, with the most running time first.
set_totals set_totals_find(const struct process_sets *sets, const struct selection *selection);
