// The stack that a sample or a deferred record holds.
#pragma once

#include "model/event.h"
#include "perfabi/record.h"

enum {
	LBR_DEPTH_MAX = 64 // Twice what any processor keeps.
};

// `raw` points into the rest of this and into the record's bytes, so neither may move while it is used.
struct sample_stack {
	struct raw_stack raw;
	struct stack_piece piece;
	uint64_t addresses[1 + LBR_DEPTH_MAX];
};

// A sample without a callchain gets its own address as a chain of one.
void sample_stack_read(const struct perf_record *sample, struct sample_stack *stack);
// False for a malformed record, or one of another layout.
bool sample_stack_read_deferred(const struct perf_record *record, struct sample_stack *stack);
