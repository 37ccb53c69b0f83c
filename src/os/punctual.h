// Getting a CPU on time, however busy the target keeps them.
#pragma once

#include "base/cleanup.h"

// Asks the scheduler, as far as this user may, to let the calling thread go first when it wakes.
void punctual_claim_cpu(void);

// `AUTO(haste) struct haste haste = haste_begin();` gives the calling thread the highest priority, if this
// user may, until the scope ends. Among thousands of busy threads, a visit to each could otherwise take
// minutes.
struct haste {
	int usual_nice;
};

struct haste haste_begin(void);
void haste_free(struct haste *haste);
DEFINE_AUTO_VALUE(haste)
