// Finds the threads that only wait for work or for children, and would bury the others.
#pragma once

#include "analysis/selection.h"

// For a selection of wall time. A new array with an entry for each thread. None is idle unless the rest
// account for much of the run, as otherwise the waiting is what took the time.
bool *find_idle_threads(const struct selection *selection);
