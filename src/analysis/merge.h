// Makes one profile of several.
#pragma once

#include "model/profile.h"

// A profile that carries on from another of its machine, at once or soon and with some of the same threads,
// joins up with it. Any other is moved in time to begin with the first. `parts` is sorted, and the result
// takes its command, back end, machine and time of day from the first.
struct profile *merge_profiles(struct profile **parts, size_t count);
// Takes those from another part.
void merge_describe_as(struct profile *merged, const struct profile *part);
