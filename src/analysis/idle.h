// Tells waits that held nothing up, such as a pool's wait for work or a parent's for its child, from the
// rest.
#pragma once

#include "analysis/selection.h"

// One answer for each slice; the caller frees them. All are false outside the wall view of wall time.
// A wait is idle only while something more telling goes on, so a program that only waits has its waits shown.
bool *find_idle_slices(const struct selection *selection);
// One answer for each of the profile's threads: whether it has little but idle waits.
bool *find_idle_threads(const struct selection *selection);
