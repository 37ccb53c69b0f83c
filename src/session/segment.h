// A segment: one interval of a live run, as a profile that shares nothing with the session any more.
#pragma once

#include "binary/binary.h"
#include "model/profile.h"

struct profile_segment {
	struct profile *profile;
	VECTOR(struct binary *) binaries; // By module, to name frames from. NULL where there is none.
};

static inline void profile_segment_free(struct profile_segment *segment)
{
	vector_for_each (binary, &segment->binaries)
		binary_free(*binary);
	vector_free(&segment->binaries);
	profile_free(TAKE(segment->profile));
}

// Where one segment goes.
struct segment_output {
	// Gets the segment's time as it is recorded, on the draining thread, so it must not wait.
	// profile_sink() keeps that time in the segment. A file takes it at once instead, to survive a kill
	// and to save memory.
	struct profile_sink sink;
	// Optional. Called on the draining thread four times a second, and as the segment ends.
	void (*flush)(void *context);
	// Takes over the profile, finished and named. Segments come in order, on the worker's thread.
	void (*finish)(void *context, struct profile *profile);
	void *context;
};

struct segment_consumer {
	// Called on the draining thread. `profile` gets its catalog and its info only as the segment ends.
	struct segment_output (*begin)(void *context, struct profile *profile);
	void *context;
};
