// What the exports say of a slice: its category, and who ended its wait.
#pragma once

#include "analysis/selection/selection.h"

// The division of time that viewers colour by: running, runnable, each kind of wait, and lost.
enum {
	CATEGORY_RUNNING,
	CATEGORY_RUNNABLE,
	CATEGORY_BLOCKED, // Plus the enum wait_kind.
	CATEGORY_LOST = CATEGORY_BLOCKED + WAIT_KIND_COUNT,
	CATEGORY_COUNT
};

unsigned category_of(const struct slice *slice);
enum thread_state category_state(unsigned category);
// The state's name, or for a wait its kind's.
const char *category_name(unsigned category);

// Whether the slice is one wait that fills its interval.
bool is_exact_wait(const struct slice *slice);
// Who or what ended the wait, or "" where that is unknown. Untrusted.
const char *waker_name(const struct profile *profile, const struct interval *interval);
