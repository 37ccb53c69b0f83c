// Tells from a parked task's stack why it is parked.
#pragma once

#include "analysis/selection/call_paths.h"
#include "model/task_reason.h"

struct parking {
	const char *noun; // As "goroutine". NULL where the stack does not tell, as with asyncio's tasks.
	enum task_reason reason;
	path_id telling; // The node that gave the reason, or else the whole path.
};

struct parking parking_of_path(const struct paths *paths, path_id path);

// "mutex", "channel send"
const char *task_reason_name(enum task_reason reason);
// "waiting for a mutex", "sleeping"
const char *task_reason_phrase(enum task_reason reason);
