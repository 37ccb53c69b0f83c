// Looks up tracepoints in tracefs, without mounting it anywhere.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

// `folder` is as "sched/sched_wakeup". The ID is what perf_event_attr.config takes.
bool tracepoint_id(const char *folder, uint64_t *id, struct error *err);
// Where a field lies in the tracepoint's raw data.
bool tracepoint_field_offset(const char *folder, const char *field, size_t *offset, struct error *err);
