// Reads perf's names for events, such as `page-faults`, `cycles:u` or `sched:sched_wakeup`.
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#include "base/error.h"

enum { EVENT_NAME_BYTES = 128 };

// The usual name of a hardware or software event, or NULL.
const char *event_name_of(uint32_t type, uint64_t config);

// Sets `type`, `config` and the bits that modifiers choose. A tracepoint's number differs between machines,
// so then `config` is left alone, and `tracepoint` gets its folder, as "sched/sched_wakeup".
bool event_name_parse(const char *name, struct perf_event_attr *attr, char tracepoint[EVENT_NAME_BYTES],
		      struct error *err);
