// Chooses the requests that a recording keeps. Every request is counted, and so is its duration to within 3%.
//
// Slow ones are all kept, and so are the first few hundred of each group after a flush. Of the rest, one at
// random stands for all those of its group with about its duration.
#pragma once

#include "model/profile.h"

// Set `sink`, and zero the rest.
struct request_sampler {
	const struct profile_sink *sink;
	struct id_map seen;     // By group: how many since the last flush.
	struct id_map by_class; // By group, flags and duration: an index into `held`, plus one.
	VECTOR(struct request) held;
	unsigned short seed[3];
};

// One that took `slow_ns` or longer is slow.
void request_sampler_add(struct request_sampler *sampler, const struct request *request, uint64_t slow_ns);
// Writes those that are held. The sampler then has no ID or thread's index.
void request_sampler_flush(struct request_sampler *sampler);
void request_sampler_free(struct request_sampler *sampler);
