// A selection's samples and waits in time order.
#pragma once

#include "analysis/selection.h"

// A wait is at its start, and a call at its end. Running samples that the recording merged come apart again,
// evenly spaced.
struct entry {
	uint64_t time_ns, weight;
	const struct slice *slice; // One of these two is NULL.
	const struct call *call;
};

// For a query of every event, slow calls are included, and running time that only repeats samples is not.
struct agenda *agenda_new(const struct selection *selection);
void agenda_free(struct agenda *agenda);
DEFINE_AUTO(agenda)

// False at the end. The entry is valid until the next call.
bool agenda_next(struct agenda *agenda, struct entry *entry);
