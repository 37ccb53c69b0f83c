// Opens perf events, on one thread or on every CPU, and explains refusals.
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "sources/cpu_topology.h"

#define PMU_FOLDER "/sys/bus/event_source/devices"

// Fills in what perf's `name` selects, disabled and on CLOCK_MONOTONIC. It samples every `period` events.
// With a period of 0, a tracepoint samples every time, and any other event at `frequency_hz` or the
// kernel's limit, whichever is lower.
bool counter_describe(const char *name, uint64_t period, uint32_t frequency_hz, struct perf_event_attr *attr,
		      struct error *err);

// The arguments of perf_event_open that say where an event counts.
struct counter_scope {
	int task; // A thread's ID, -1 for all, or with `is_cgroup` a descriptor of the cgroup's directory.
	int cpu;
	bool is_cgroup;
	bool may_inherit;    // The thread began after its process got its first events.
	const int *group_fd; // NULL for none.
};

// A descriptor, or -1 with the cause and its remedy. `name` is for the message.
int counter_open(const char *name, const struct perf_event_attr *attr, struct counter_scope scope,
		 struct error *err);

struct cpu_counter_options {
	const char *name; // Must outlive the counter.
	struct perf_event_attr attr;
	const int *cgroup_fd; // NULL for all tasks.
	// Called for each CPU's event before it is enabled, to give it a BPF program or a ring. The
	// descriptor stays the counter's.
	bool (*attach)(void *context, int cpu, int fd, struct error *err);
	void *context;
};

// One event on every online CPU, disabled.
struct cpu_counter *cpu_counter_open(const struct cpu_counter_options *options, struct error *err);
void cpu_counter_free(struct cpu_counter *counter);
DEFINE_AUTO(cpu_counter)

void cpu_counter_enable(struct cpu_counter *counter, bool enabled);
// Call every round: it looks at most ten times a second for CPUs that have come online, and opens the event
// there too. Returns true if it did.
bool cpu_counter_follow_cpus(struct cpu_counter *counter);
