// Tells a repeated input from another run.
#pragma once

#include "model/profile.h"

// Whether they are one recording, as a perf.data and its import are.
bool is_copy_of(const struct profile *a, const struct profile *b);
