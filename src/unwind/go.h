// Rules from the stack depths that Go's runtime keeps, even in stripped binaries.
#pragma once

#include "binary/go_table.h"
#include "unwind/tables.h"

// Either fills in `rules` and returns STEP_GENERAL, or returns a kind that has none. `address` is the frame's
// IP.
enum step_kind go_rules(const struct binary *binary, const struct go_frame *frame, uint64_t address,
			bool is_caller, struct rules *rules);
// Whether goroutines return here, though no call precedes it.
bool go_is_goroutine_exit(const struct go_frame *frame);
