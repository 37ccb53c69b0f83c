// Decides which perf events a recording opens, and how large their rings are.
#pragma once

#include <linux/perf_event.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/vector.h"
#include "model/options.h"

// Each ring kind has its own ring on each CPU, so that a flood in one costs the others nothing.
enum ring_kind {
	RING_TASKS, // Its overflow loses every thread's time.
	RING_CLOCK, // Its overflow loses running time.
	RING_COUNTERS,
	RING_WAIT_STACKS, // Wakes no reader: its size is the budget of stack copies for one round.
	RING_WAKES,
	RING_OUTER_WAKES,
	RING_SYSCALLS,
	RING_KIND_COUNT,
};

enum planned_event_kind {
	PLAN_TASKS, // Switches, mappings, names, forks, exits and deferred callchains.
	PLAN_CLOCK,
	PLAN_COUNTER,
	PLAN_EVERY_WAIT, // A stack at each switch off a CPU.
	PLAN_SOME_WAITS, // The same at a limited rate. Where both are open, this one starts disabled.
	PLAN_WAKES,
	PLAN_OUTER_WAKES, // Always of whole CPUs, and so without user stacks.
	PLAN_SYSCALL_ENTRIES,
	PLAN_SYSCALL_EXITS,
};

// One event, to be opened for every target and CPU.
struct planned_event {
	enum planned_event_kind kind;
	enum ring_kind ring_kind;
	const char *name;
	struct perf_event_attr attr;
	uint32_t counter;    // An index into source_info.counters.
	size_t field_offset; // In a tracepoint's data: of the woken thread, or of the call's number.
};

struct plan {
	const struct record_options *options;
	bool restricted; // Only user mode may be sampled.
	bool cpu_wide;   // Events are opened for whole CPUs, not for threads.
	struct branches *branches;
	VECTOR(struct planned_event) events;
	size_t ring_bytes[RING_KIND_COUNT]; // 0 for a ring kind without events.
	VECTOR(char *) notes;
};

bool plan_make(struct plan *plan, const struct record_options *options, struct error *err);
void plan_free(struct plan *plan);

static inline bool plan_is_cpu_wide(const struct plan *plan, const struct planned_event *planned)
{
	return plan->cpu_wide || planned->kind == PLAN_OUTER_WAKES;
}

// Whether events are opened on threads that are running already, and may fork meanwhile.
static inline bool plan_attaches_to_threads(const struct plan *plan)
{
	return !plan->cpu_wide && plan->options->target.kind != TARGET_COMMAND;
}

bool plan_has(const struct plan *plan, enum planned_event_kind kind);
// Leaves out the event that is missed least, with a note that gives `reason`. False if all are essential.
bool plan_shed(struct plan *plan, const char *reason);
