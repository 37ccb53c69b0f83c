// Passes events in batches from the thread that collects them to the thread that unwinds them.
// Neither ever waits for the other.
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "model/event.h"

// What a walk has shown of a thread's stack: see source_operations.learn_stack_top.
struct stack_extent {
	int32_t tid;
	uint64_t sp, top;
	uint64_t time_ns; // Of the stack that was walked.
};

typedef VECTOR(struct stack_extent) stack_extents;

struct handoff *handoff_new(struct error *err);
void handoff_free(struct handoff *handoff);

// The collector's side. The sink takes events in any order. Those with equal times keep their order of
// arrival, and one that is later than the horizon is held back for a later batch.
struct event_sink handoff_sink(struct handoff *handoff);
void handoff_advance(struct handoff *handoff, uint64_t horizon_ns);
size_t handoff_backlog_bytes(const struct handoff *handoff);
// Hands over everything up to the horizon, unless the last batch is still in use. It then gives back what
// the other side has learnt meanwhile, valid until the next call; otherwise NULL.
const stack_extents *handoff_publish(struct handoff *handoff, bool is_last);

// The other side. The descriptor is readable when a batch waits.
int handoff_fd(const struct handoff *handoff);
// Delivers the waiting batch in time order, without a tick, and returns its horizon; 0 if none waits.
uint64_t handoff_deliver(struct handoff *handoff, struct event_sink sink, bool *is_last);
// Ignored unless called from within that sink.
void handoff_learn(struct handoff *handoff, int32_t tid, uint64_t sp, uint64_t top);
