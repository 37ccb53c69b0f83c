// Turns the samples of `perf record --off-cpu` into waits and totals.
#pragma once

#include "perfabi/sample_stack.h"
#include "sources/perfdata/event_roles.h"

// perf stamps the sums that it writes at the end with times from here on.
#define OFF_CPU_SUMS_TIME_NS (UINT64_MAX << 32)

// A zeroed one is ready, given the first three members.
struct off_cpu {
	struct event_sink sink;
	uint64_t period_ns, start_ns;

	VECTOR(struct off_cpu_thread) threads;
	struct id_map thread_by_tid; // To the index plus one.
	struct id_map pids;          // Of every process that a record has named.
	VECTOR(uint64_t) chain;
};

// Since Linux 6.16, such a sample's thread, period and chain are in its raw data. This moves them to their
// usual places, where they last until the next call.
void off_cpu_unpack(struct off_cpu *off_cpu, struct perf_record *sample);
// Passes the event on, with what it implies. Exits are held back, as their threads' sums come last.
void off_cpu_take(struct off_cpu *off_cpu, struct event *event, const struct perf_record *record,
		  const struct file_event *origin);
void off_cpu_finish(struct off_cpu *off_cpu, uint64_t end_ns);
void off_cpu_free(struct off_cpu *off_cpu);
