// Finds slow system calls: by pairing tracepoints, or without those from the waits that were read.
// No stack is taken for a call. It borrows one from a sample or a reading that fell inside it.
#pragma once

#include "model/options.h"
#include "sources/perf/roster.h"
#include "sources/syscall.h"

struct calls {
	const struct record_options *options;
	struct event_sink sink;
	bool traced;             // Entries and exits are seen.
	uint64_t start_ns;       // Of the recording.
	uint64_t blind_until_ns; // Entries and exits before this may have been lost.
};

// `call` has the number, the arguments and `is_32_bit`.
void calls_enter(struct member *member, uint64_t time_ns, const struct syscall_call *call);
void calls_exit(const struct calls *calls, struct member *member, uint64_t time_ns, int64_t result);

// A reading has just found the thread blocked in this call.
void calls_seen_blocked(const struct calls *calls, struct member *member, const struct syscall_call *call);
// A sample found it running in the kernel.
void calls_seen_running(const struct calls *calls, struct member *member);
// It is back on a CPU. Without tracepoints, that ends its call.
void calls_resume(const struct calls *calls, struct member *member, uint64_t time_ns);
// Its switches were lost, so that a wait can no longer be timed.
void calls_lose_switches(const struct calls *calls, struct member *member);
// It has exited, or the recording ends.
void calls_abandon(const struct calls *calls, struct member *member, uint64_t time_ns);
