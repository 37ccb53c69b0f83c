// Turns each record of the rings into the events that it stands for.
#pragma once

#include "sources/perf/census.h"
#include "sources/perf/merge.h"

struct intake {
	const struct plan *plan;
	struct census *census;
	uint32_t thinning;  // One sample in this many is kept.
	uint64_t wakes;     // Records of them, for the collector to count down.
	bool missed_a_wait; // A thread has blocked without a sample.
};

void intake_record(struct intake *intake, const struct stream *stream, const struct perf_record *record);
