// Copies entries from one catalog to another as they are asked for, each with what it refers to.
#pragma once

#include "model/profile.h"

struct transplant {
	const struct catalog *from;
	struct catalog *into;
	uint32_t *strings, *modules, *frames, *stacks; // What each ID became; 0 until it is asked for.
};

// Copies every module, in order, and keeps it apart from those that `into` has: one address in two kernels,
// or in two runs' JIT code, has two names. In a new catalog, modules so keep their IDs.
// `from` must not change while the transplant lasts.
struct transplant transplant_start(struct catalog *into, const struct catalog *from);
void transplant_free(struct transplant *transplant);
DEFINE_AUTO_VALUE(transplant)

string_id transplant_string(struct transplant *transplant, string_id string);
frame_id transplant_frame(struct transplant *transplant, frame_id frame);
stack_id transplant_stack(struct transplant *transplant, stack_id stack);

// These change the IDs in place. Indexes of threads and counters stay as they are.
void transplant_span(struct transplant *transplant, struct span *span);
void transplant_call(struct transplant *transplant, struct call *call);
void transplant_info(struct transplant *transplant, struct profile_info *info);
