// Stops running threads for a moment with ptrace, for --allow-stops. One thread must request and collect.
//
// A thread is traced only from the request to its release. If the tracing thread dies meanwhile, the kernel
// releases it, with any signal that it was about to take.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/error.h"
#include "base/vector.h"
#include "sources/poll/arch/stopped.h"

struct stop {
	int32_t pid, tid;
	uint64_t asked_ns;
	enum stop_place place; // Once it has stopped.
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
};

// Call it before the first request.
bool stops_start(struct stops *stops, struct error *err);
// Call it once the requesting thread has ended, which releases what is still pending.
void stops_end(struct stops *stops);

// The thread stops when it next returns to user mode. False, with errno, if it may not be traced.
bool stops_request(struct stops *stops, int32_t pid, int32_t tid);
bool stops_is_pending(const struct stops *stops, int32_t tid);
// Reports and releases the threads that have stopped by now. Never waits.
void stops_collect(struct stops *stops);
