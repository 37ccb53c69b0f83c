// Turns a perf.data's switch records and scheduler tracepoints into switches, wake-ups and waits' stacks.
#pragma once

#include "sources/perfdata/event_roles.h"

#include "perfabi/record.h"

// A zeroed one is ready, given `kind` and `sink`.
struct scheduler {
	enum wall_time kind;
	struct event_sink sink;

	struct id_map pid_by_tid; // Of living threads.
	struct id_map exited;
	// Tracepoints give the kernel's own thread IDs, which differ from the samples' in a PID namespace.
	struct id_map tid_by_kernel_tid;
	bool in_namespace;
	struct id_map last_time_by_cpu;
	struct id_map last_time_by_tid; // Where records have no CPU: of the threads seen since the last loss.
	// By TID, from a switch onto a CPU until the one off it: when last seen there.
	struct id_map on_cpu_ns;
};

// Passes the event on, with what it implies. `origin` is the event that a sample belongs to.
void scheduler_take(struct scheduler *scheduler, struct event *event, const struct perf_record *record,
		    const struct file_event *origin);
void scheduler_free(struct scheduler *scheduler);
