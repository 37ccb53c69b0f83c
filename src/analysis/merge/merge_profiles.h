// Makes one profile of several.
#pragma once

#include "model/profile.h"

// Parts from one machine join up if one begins just as the other ends, or within a second and with some of
// the same threads. Other parts are moved in time to begin together. This sorts `parts`, and the result takes
// its command, back end, machine and time of day from the first.
struct profile *merge_profiles(struct profile **parts, size_t count);
// Takes those from another part.
void merge_describe_as(struct profile *merged, const struct profile *part);
