// Finds slow system calls: by pairing tracepoints, or without those from the waits that were read.
// No stack is taken for a call. It borrows one from a sample or a procfs sample that fell inside it.
#pragma once

#include "model/options.h"
#include "sources/perf/thread_table.h"
#include "sources/syscall.h"

struct syscall_tracker {
	const struct record_options *options;
	struct event_sink sink;
	bool traced;             // Entries and exits are seen.
	uint64_t start_ns;       // Of the recording.
	uint64_t blind_until_ns; // Entries and exits before this may have been lost.
};

// `call` has the number, the arguments and `architecture`.
void syscall_tracker_enter(struct tracked_thread *thread, uint64_t time_ns,
			   const struct syscall_invocation *call);
void syscall_tracker_exit(const struct syscall_tracker *syscalls, struct tracked_thread *thread,
			  uint64_t time_ns, int64_t result);

// A procfs sample has just found the thread blocked in this call.
void syscall_tracker_seen_blocked(const struct syscall_tracker *syscalls, struct tracked_thread *thread,
				  const struct syscall_invocation *call);
// A sample found it running in the kernel.
void syscall_tracker_seen_running(const struct syscall_tracker *syscalls, struct tracked_thread *thread);
// It is back on a CPU. Without tracepoints, that ends its call.
void syscall_tracker_resume(const struct syscall_tracker *syscalls, struct tracked_thread *thread,
			    uint64_t time_ns);
// Its switches were lost, so that a wait can no longer be timed.
void syscall_tracker_lose_switches(const struct syscall_tracker *syscalls, struct tracked_thread *thread);
// It has exited, or the recording ends.
void syscall_tracker_abandon(const struct syscall_tracker *syscalls, struct tracked_thread *thread,
			     uint64_t time_ns);
