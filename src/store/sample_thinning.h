// Bounds the memory that a large recording's samples take, by lowering their rate as they are read.
//
// Consecutive samples of one thread in one state become one, which has their whole weight and the stack of
// one of them, drawn in proportion to weight. So every thread's and state's total stays exact, and every
// stack's is unbiased. Exact waits, and the samples of counters, are all kept.
#pragma once

#include "base/id_map.h"
#include "model/profile.h"

// Start with `samples_max` set, or 0 to keep everything, and the rest zeroed.
struct sample_thinning {
	size_t samples_max;
	size_t samples;
	struct id_map open_samples; // By thread and state: the index, plus one, of a sample that is still too
				    // light.
	unsigned short seed[3];
};

// Adds the interval to the profile, alone or as part of an earlier one.
void sample_thinning_add(struct sample_thinning *thinning, struct profile *profile,
			 const struct interval *interval);
// If there are too many samples, doubles `info.thinned_to_ns` and thins them all again. Returns whether it
// did, which moves the profile's intervals.
bool sample_thinning_make_room(struct sample_thinning *thinning, struct profile *profile);
void sample_thinning_free(struct sample_thinning *thinning);
