// Joins the last seconds of a run into a profile after each segment, for another thread to show.
#pragma once

#include "base/error.h"
#include "session/segment.h"

struct latest_profile *latest_profile_new(uint64_t last_ns, struct error *err);
void latest_profile_free(struct latest_profile *latest);

struct segment_consumer latest_profile_consumer(struct latest_profile *latest);
// Readable while there is a profile to take.
int latest_profile_fd(const struct latest_profile *latest);
// The newest, or NULL if that has been taken. One that nobody takes is dropped for the next.
struct profile *latest_profile_take(struct latest_profile *latest);
