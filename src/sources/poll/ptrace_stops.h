// Stops running threads for a moment with ptrace, for --allow-stops. One thread must request and collect.
//
// A thread is traced only from the request to its release. If the tracing thread dies meanwhile, the kernel
// releases it, with any signal that it was about to take.
//
// A tracer that is itself stopped releases nothing. So the signals of job control, such as Ctrl-Z's, are
// blocked from stops_start() to stops_end(). SIGSTOP cannot be, and is undone if it comes during a stop.
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "base/error.h"
#include "base/vector.h"
#include "sources/poll/arch/ptrace_registers.h"

struct stop {
	int32_t pid, tid;
	uint64_t asked_ns;
	enum stop_context stopped_in; // Once it has stopped.
	bool is_over;
};

// Set `stopped` and `context`, and zero the rest.
struct stops {
	// Called while the thread is stopped.
	void (*stopped)(void *context, const struct stop *stop, const struct registers *registers);
	void *context;

	VECTOR(struct stop) pending;
	pthread_mutex_t lock; // Held to change `pending`, and by the reaper to read it.
	pthread_t reaper;
	atomic_bool is_reaping;

	sigset_t deferred_signals;
	timer_t rescue_timer;     // Sends dwell SIGCONT if it fails to collect for a while.
	uint64_t rescue_armed_ns; // 0 while that is off.
};

// Call it before the first request.
bool stops_start(struct stops *stops, struct error *err);
// Call it once the requesting thread has ended, which releases what is still pending. If dwell has been told
// to suspend itself, that happens in here.
void stops_end(struct stops *stops);
// Whether it has been told so. Call these three on one thread.
bool stops_defer_a_suspension(const struct stops *stops);

// The thread stops when it next returns to user mode. False, with errno, if it may not be traced.
bool stops_request(struct stops *stops, int32_t pid, int32_t tid);
bool stops_is_pending(const struct stops *stops, int32_t tid);
// Reports and releases the threads that have stopped by now. Never waits.
void stops_collect(struct stops *stops);
