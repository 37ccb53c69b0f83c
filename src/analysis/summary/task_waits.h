// Gathers parked tasks into the places where they waited. Their time is apart from that of the threads.
#pragma once

#include "analysis/summary/profile_rows.h"
#include "analysis/waits/task_idle.h"

struct task_wait {
	uint32_t id; // Its index before the waits were sorted.
	enum task_standing standing;
	enum task_reason reason;
	const char *noun;
	bool is_in_library; // A call such as an HTTP request says more than the reason does.
	function_id call_site;
	function_id function; // What the call site called.
	uint64_t weight;
	uint64_t sightings;             // How many samples the weight rests on.
	VECTOR(struct branch) branches; // Heaviest first.
};

struct task_waits {
	struct query query;
	struct selection *selection;  // Of the event `tasks`. The paths and functions are this one's.
	VECTOR(struct task_wait) all; // Heaviest first; at least one.
	uint64_t weights[TASK_STANDING_COUNT];
	struct id_map id_of_path; // Plus one.
	VECTOR(uint32_t) index_of_id;
};

// Those that the filters of a selection of wall time, or of `tasks`, allow. NULL if there are none, or if
// their stacks do not tell why they wait.
struct task_waits *task_waits_new(const struct selection *selection);
void task_waits_free(struct task_waits *waits);

// The wait that tasks with this stack count for, or NULL.
const struct task_wait *task_wait_at(const struct task_waits *waits, stack_id stack);
// "held up", "unclear" or "idle".
const char *task_standing_name(enum task_standing standing);

// How many tasks waited at a time, on average, to make up this weight.
double task_waits_mean(const struct task_waits *waits, uint64_t weight);
// "50 goroutines", "0.3 goroutines". The caller frees it.
char *task_waits_mean_text(const struct task_waits *waits, const struct task_wait *wait);
