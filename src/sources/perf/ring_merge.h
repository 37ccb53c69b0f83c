// Reads all rings as one sequence in time order, with each overflow at its place in that order.
#pragma once

#include "perfabi/record.h"
#include "sources/perf/event_fds.h"

struct overflow {
	enum ring_kind ring_kind;
	int cpu;
	uint64_t records;            // 0 where not yet known: they are counted in a later overflow.
	uint64_t since_ns, until_ns; // Both 0 for one that only gives that count.
};

struct merge_output {
	// The record's `cpu` is its ring's.
	void (*record)(void *context, const struct planned_event *planned, const struct perf_record *record);
	void (*overflow)(void *context, const struct overflow *overflow);
	void *context;
};

// Records from before `start_ns` are dropped.
struct merge *merge_new(struct event_fds *event_fds, uint64_t start_ns, struct merge_output output);
void merge_free(struct merge *merge);

// `until_ns` must be in the past. A thread finishes one record before it starts the next, so its own records
// up to then are all there, on whichever CPUs it wrote them.
void merge_drain(struct merge *merge, uint64_t until_ns);
