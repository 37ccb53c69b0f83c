// Getting a CPU on time, however busy the target keeps them.
#pragma once

#include <stdint.h>

#include "base/cleanup.h"

// Asks the scheduler, as far as this user may, to let the calling thread go first when it wakes.
void priority_claim_cpu(void);

// Raises the calling thread's priority, if this user may, just enough for about half of a CPU. Among
// thousands of busy threads, a visit to each could otherwise take minutes. On a quiet machine it does
// nothing.
struct priority_boost {
	int usual_nice, cpus;
	int levels;         // Above 0 while threads have lately been queueing for the CPUs.
	uint64_t needed_ns; // When that many levels were last needed.
};

struct priority_boost priority_boost_begin(void);
// Raises or lowers it as the machine's load changes.
void priority_boost_update(struct priority_boost *boost);
void priority_boost_free(struct priority_boost *boost);
DEFINE_AUTO_VALUE(priority_boost)
