// Who kept whom waiting, in brief: for each of the heaviest waits, the few places that it is charged to.
#pragma once

#include "analysis/hotspots.h"

// Threads of one name and entry function.
struct culprit {
	string_id name;
	path_id outline;         // The deepest that holds most of their share.
	uint64_t weight;         // Their whole share.
	enum thread_state state; // What most of it was.
};

struct cause {
	const struct hotspot *hotspot;   // NULL for the first thread's critical path through other threads.
	uint64_t weight;                 // Of a hotspot, only the waits that threads ended.
	VECTOR(struct culprit) culprits; // Heaviest first.
};

struct causes {
	VECTOR(struct cause) all;
};

// Empty without wakers, and outside the wall view. `hotspots` must outlive the result.
struct causes causes_find(const struct selection *selection, struct outlines *outlines,
			  const struct hotspots *hotspots, size_t limit);
void causes_free(struct causes *causes);
DEFINE_AUTO_VALUE(causes)
