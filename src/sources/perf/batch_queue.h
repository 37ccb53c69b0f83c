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

struct batch_queue *batch_queue_new(struct error *err);
void batch_queue_free(struct batch_queue *batches);

// The collector's side. The sink takes events in any order. Those with equal times keep their order of
// arrival, and one that is later than the horizon is held back for a later batch.
struct event_sink batch_queue_sink(struct batch_queue *batches);
void batch_queue_advance(struct batch_queue *batches, uint64_t horizon_ns);
size_t batch_queue_backlog_bytes(const struct batch_queue *batches);
// Hands over everything up to the horizon, unless the last batch is still in use. It then gives back what
// the other side has learnt meanwhile, valid until the next call; otherwise NULL.
const stack_extents *batch_queue_publish(struct batch_queue *batches, bool is_last);

// The other side. The descriptor is readable when a batch waits.
int batch_queue_fd(const struct batch_queue *batches);
// Delivers the waiting batch in time order, without a tick, and returns its horizon; 0 if none waits.
uint64_t batch_queue_deliver(struct batch_queue *batches, struct event_sink sink, bool *is_last);
// Ignored unless called from within that sink.
void batch_queue_learn(struct batch_queue *batches, int32_t tid, uint64_t sp, uint64_t top);
