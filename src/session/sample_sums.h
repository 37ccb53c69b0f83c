// Adds up a counter's samples by thread and stack, for views that do not ask when each was taken.
// The profile then grows with the distinct stacks, and not with the samples.
#pragma once

#include "model/profile.h"

// A zeroed one is ready, given `profile`.
struct sample_sums {
	struct profile *profile;
	struct id_map interval_by_hash; // To the index plus one.
};

// As profile_sink(). A sum runs from its first sample to its last.
struct profile_sink sample_sums_sink(struct sample_sums *sums);
void sample_sums_free(struct sample_sums *sums);
DEFINE_AUTO_VALUE(sample_sums)
