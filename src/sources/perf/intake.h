// Turns each record of the rings into the events that it stands for.
#pragma once

#include "sources/perf/census.h"
#include "sources/perf/wakes.h"

struct intake {
	const struct plan *plan;
	struct census *census;
	struct wakes *wakes;
	uint32_t thinning;  // One sample in this many is kept.
	bool missed_a_wait; // A thread has blocked without a sample.
};

void intake_record(struct intake *intake, const struct stream *stream, const struct perf_record *record);
