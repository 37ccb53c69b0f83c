// Turns each record of the rings into the events that it stands for.
#pragma once

#include "sources/perf/census.h"
#include "sources/perf/gears.h"
#include "sources/perf/wakes.h"

struct intake {
	const struct plan *plan;
	struct census *census;
	struct wakes *wakes;
	struct gears *gears;
	struct id_map unsampled_until_ns; // By CPU: the end of the last gap in its clock's samples.
	uint64_t blind_until_ns; // Not 0: switches are being lost, so no record tells a thread's state.
	uint32_t thinning;       // One sample in this many is kept.
	bool missed_a_wait;      // A thread has blocked without a sample.
};

// The clock's samples of this CPU were lost between these times. So is the time that threads ran there, which
// would otherwise go to the next sample.
void intake_lose_samples(struct intake *intake, int cpu, uint64_t since_ns, uint64_t until_ns);

void intake_record(struct intake *intake, const struct stream *stream, const struct perf_record *record);
// At the recording's end, says what no further record will of each thread.
void intake_finish(struct intake *intake, uint64_t time_ns);
