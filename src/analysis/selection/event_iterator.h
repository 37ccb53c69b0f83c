// A selection's samples and waits in time order.
#pragma once

#include "analysis/selection/selection.h"

// A wait has the time of its start, and a call or request its end. Running samples that the recording merged
// are listed one by one, evenly spaced.
struct timed_event {
	uint64_t time_ns, weight;
	const struct slice *slice; // Only one of these three is set.
	const struct slow_syscall *call;
	const struct request *request;
};

// With `every_event`, it includes slow calls and requests. It then leaves out a perf.data's running time,
// which would list each of its samples twice.
struct event_iterator *event_iterator_new(const struct selection *selection);
void event_iterator_free(struct event_iterator *event_iterator);
DEFINE_AUTO(event_iterator)

// False at the end. The entry is valid until the next call.
bool event_iterator_next(struct event_iterator *event_iterator, struct timed_event *entry);
