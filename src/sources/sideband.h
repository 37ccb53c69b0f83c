// Mappings, names, forks and exits of the whole machine, from dummy perf events on CLOCK_MONOTONIC.
#pragma once

#include <linux/perf_event.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "model/event.h"

// A dummy event, disabled, that asks for these records. The perf back end opens it for each thread instead.
struct perf_event_attr sideband_attr(void);

// Reports from the moment that it returns. `ring_bytes` is for each CPU; 0 for the default.
struct sideband *sideband_open(size_t ring_bytes, struct error *err);
void sideband_free(struct sideband *sideband);
DEFINE_AUTO(sideband)

// Readable when a ring is filling up. Drain on a timer too.
int sideband_fd(const struct sideband *sideband);

// Delivers EVENT_THREAD, EVENT_NAME, EVENT_EXEC, EVENT_EXIT and EVENT_MAP, one CPU after another, so not in
// time order. An EVENT_LOSS tells when some may have been missed, through an overflow or on a CPU that has
// just come online.
void sideband_drain(struct sideband *sideband, struct event_sink sink);
