// Getting a CPU on time, however busy the target keeps them.
#pragma once

#include <stdint.h>

#include "base/cleanup.h"

// Asks the scheduler, as far as this user may, to let the calling thread go first when it wakes.
void punctual_claim_cpu(void);

// Raises the calling thread's priority, if this user may, just enough for about half of a CPU. Among
// thousands of busy threads, a visit to each could otherwise take minutes. On a quiet machine it does
// nothing.
struct haste {
	int usual_nice, steps;
	uint64_t needed_ns; // When that many steps were last needed.
};

struct haste haste_begin(void);
// Follows the machine's load.
void haste_keep_up(struct haste *haste);
void haste_free(struct haste *haste);
DEFINE_AUTO_VALUE(haste)
