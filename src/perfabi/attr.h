// perf_event_attr of any size, and the parts of perf's ABI that are newer than Debian 12's headers.
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// These are named differently from the kernel's enumerators, which newer headers define.
enum {
	RECORD_CALLCHAIN_DEFERRED = 22,
	SAMPLE_BRANCH_COUNTERS = 1 << 19,
};
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

// Bits of the flags word. Kernels before 6.19 refuse both with EINVAL.
enum attr_flag {
	ATTR_DEFER_CALLCHAIN = 38, // This event's samples defer their user part.
	ATTR_DEFER_OUTPUT = 39,    // This event receives the deferred records.
};

void attr_set_flag(struct perf_event_attr *attr, enum attr_flag flag, bool value);

// Reads an attr that another kernel laid out: missing fields are 0, and unknown ones are dropped.
struct perf_event_attr attr_from_bytes(const void *bytes, size_t size);

// How many bytes of sample_id end each of the event's records other than samples.
size_t attr_sample_id_bytes(const struct perf_event_attr *attr);
