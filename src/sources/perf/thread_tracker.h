// Follows threads as they are found, forked, replaced by exec and ended, and says so once each.
#pragma once

#include "base/error.h"
#include "sources/perf/syscall_tracker.h"
#include "sources/procfs_sampler.h"

struct thread_tracker {
	struct thread_table threads;
	const struct target *target;
	struct event_sink sink;
	const struct syscall_tracker *syscalls;
	struct procfs_sampler *sampler;
	int32_t own_pid;
	bool is_cpu_wide; // As the plan is: a process has events without being given any.
	bool has_lost_mappings;
};

// Announces the target's threads and mappings as of `start_ns`. `catch_up` must take in the records up to
// now: /proc was read later than the start, and a thread's first switch tells what it was doing then.
bool thread_tracker_attach(struct thread_tracker *tracker, uint64_t start_ns, void (*catch_up)(void *context),
			   void *context, struct error *err);

// Whether a thread that was announced as running has in fact waited for a CPU ever since.
bool thread_tracker_is_starved(const struct tracked_thread *thread);

// The live thread that an event is about, announced first if it is new. NULL if it is not to be recorded.
struct tracked_thread *thread_tracker_meet(struct thread_tracker *tracker, const struct event *event);

// These pass the event on.
void thread_tracker_fork(struct thread_tracker *tracker, const struct event *event);
void thread_tracker_exec(struct thread_tracker *tracker, struct event *event);
void thread_tracker_exit(struct thread_tracker *tracker, struct tracked_thread *thread, uint64_t time_ns);

// Announces a process's mappings, and those of its threads that are new.
void thread_tracker_scan_process(struct thread_tracker *tracker, int32_t pid, uint64_t time_ns);
// After lost records: reads every known process's mappings and threads again.
void thread_tracker_rescan(struct thread_tracker *tracker, uint64_t time_ns);
