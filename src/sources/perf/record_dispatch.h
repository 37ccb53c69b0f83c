// Turns each record of the rings into the events that it stands for.
#pragma once

#include "sources/perf/running_frames.h"
#include "sources/perf/thread_tracker.h"
#include "sources/perf/wait_rate_limit.h"
#include "sources/perf/wakeups.h"
#include "sources/targets/cpu_quotas.h"

struct record_dispatch {
	const struct plan *plan;
	struct thread_tracker *tracker;
	struct running_frames running_frames;
	struct wakes *wakes;
	struct wait_rate_limit *wait_rate_limit;
	struct cpu_quotas *quotas;        // NULL where waits are not wanted.
	struct id_map unsampled_until_ns; // By CPU: the end of the last gap in its clock's samples.
	uint64_t blind_until_ns; // Not 0: switches are being lost, so no record tells a thread's state.
	uint32_t thinning;       // One sample in this many is kept.
	bool missed_a_wait;      // A thread has blocked without a sample.
};

// The clock's samples of this CPU were lost between these times. So is the time that threads ran there, which
// would otherwise go to the next sample.
void record_dispatch_lose_samples(struct record_dispatch *dispatch, int cpu, uint64_t since_ns,
				  uint64_t until_ns);

void record_dispatch_take(struct record_dispatch *dispatch, const struct planned_event *planned,
			  const struct perf_record *record);
// At the recording's end, says what no further record will of each thread.
void record_dispatch_finish(struct record_dispatch *dispatch, uint64_t time_ns);
