// Makes one profile of several.
#pragma once

#include "model/profile.h"

// A profile that carries on from another, with some of the same threads on the same machine, joins up with
// it. Any other is moved in time to begin with the first. The order of `parts` may be changed.
struct profile *merge_profiles(struct profile **parts, size_t count);
