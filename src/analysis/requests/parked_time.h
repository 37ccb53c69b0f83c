// Finds where slow requests were parked, in a runtime whose tasks wait on no thread.
#pragma once

#include "analysis/requests/extra_time.h"

// Nothing ties a parked task to a request. But the place at which more tasks were serving a request during
// the slow ones than at other times is theirs. `slow` are of one group. False if there is no such place.
bool parked_time_find(const struct selection *selection, struct collapsed_paths *collapsed_paths,
		      const request_list *slow, struct extra_time *found);
