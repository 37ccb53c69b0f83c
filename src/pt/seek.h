// Chooses how far to follow a trace: to a time, or to the place of a sample.
// A trace's times are sparse, so what lies between two of them may have happened at any moment between.
#pragma once

#include "pt/flow.h"

// Follows all that may have happened before `time_ns`.
void seek_time(struct flow *flow, uint64_t time_ns);
// Follows only what surely has.
void seek_surely_before(struct flow *flow, uint64_t time_ns);

struct sample_place {
	uint64_t address;
	uint64_t time_ns; // 0 for a trace without times.
	bool is_traced;   // False for an address in a kernel that is not traced.
};

// Each stops where the thread's stack is that of the sample, or returns false.
bool seek_sample(struct flow *flow, struct sample_place sample);
// For a sample whose window is the last of the queued steps.
bool seek_window_end(struct flow *flow, struct sample_place sample);
// Whether the thread has not come back from the kernel between the flow's place and `time_ns`.
bool seek_is_at(struct flow *flow, uint64_t time_ns);
