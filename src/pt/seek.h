// Chooses how far to follow a trace: to a time, or to the place of a sample.
// A trace's times are sparse, so what lies between two of them may have happened at any moment between.
#pragma once

#include "pt/control_flow.h"

// Follows all that may have happened before `time_ns`.
void seek_time(struct flow *flow, uint64_t time_ns);
// Follows only what is certain to have happened before `time_ns`.
void seek_surely_before(struct flow *flow, uint64_t time_ns);

struct sample_position {
	uint64_t address;
	uint64_t time_ns; // 0 for a trace without times.
	bool is_traced;   // False for an address in a kernel that is not traced.
};

// Each stops where the thread's stack is that of the sample, or returns false.
bool seek_sample(struct flow *flow, struct sample_position sample);
// For a sample whose window is the last of the queued steps.
bool seek_window_end(struct flow *flow, struct sample_position sample);
// Whether the trace shows nothing between the flow's position and `time_ns`, as during one system call.
bool seek_is_at(struct flow *flow, uint64_t time_ns);
