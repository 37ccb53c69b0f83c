// Tells a repeated input from another run.
#pragma once

#include "model/profile.h"

// Whether they are one recording, as a perf.data and its import are.
bool is_duplicate_input(const struct profile *a, const struct profile *b);
