// Writes a snapshot's suspended tasks, as text or JSON.
#pragma once

#include "session/thread_snapshot.h"
#include "views/stack_frames.h"

// One process's, with identical ones in one group, and the largest group first.
void tasks_print(FILE *out, const struct palette *colour, struct paths *paths,
		 const struct snapshot *snapshot, int32_t pid);
// The key "tasks".
void tasks_write_json(struct json *json, struct paths *paths, const struct snapshot *snapshot);
