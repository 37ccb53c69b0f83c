// Puts events from several buffers into time order. Events with equal times keep their order of arrival.
#pragma once

#include "base/cleanup.h"
#include "model/event.h"

struct order *order_new(void);
void order_free(struct order *order);
DEFINE_AUTO(order)

// A sink that queues a deep copy of each event, in memory that is recycled.
struct event_sink order_sink(struct order *order);
// Delivers the queued events up to and including `until_ns`, and then an EVENT_TICK for that time.
// An event that was queued too late is delivered with its own time, out of order.
void order_release(struct order *order, uint64_t until_ns, struct event_sink sink);
// The memory that queued events take.
size_t order_queued_bytes(const struct order *order);
