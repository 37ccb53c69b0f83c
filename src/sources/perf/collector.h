// Turns the rings' records into events, in rounds, and reads waits between rounds. It never unwinds, so that
// it is never late for a wait.
#pragma once

#include "sources/perf/batch_queue.h"
#include "sources/perf/event_fds.h"

// The recording starts now. Threads that exist already are announced.
struct collector *collector_start(const struct plan *plan, struct event_fds *event_fds,
				  struct batch_queue *batches, struct error *err);
void collector_free(struct collector *collector);

// Returns how long the next round may wait.
uint64_t collector_round(struct collector *collector);
// The last round, which ends the recording. The event descriptors may be freed afterwards.
void collector_finish(struct collector *collector);
// Hands over what has been collected, if the batch before has been delivered.
void collector_publish(struct collector *collector);
