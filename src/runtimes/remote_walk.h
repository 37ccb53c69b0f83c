// Reads an interpreter's frames from outside its process.
#pragma once

#include "base/id_map.h"
#include "runtimes/interpreter.h"

// What one walk of a thread leaves for the next. Set the first two, and zero the rest.
struct remote_thread {
	int32_t inner_tid; // As its own PID namespace sees it.
	bool is_main;
	uint64_t handle; // Its pthread_t.
	uint64_t thread_state, search_after_ns;
};

struct remote_request {
	const struct interpreter *interpreter;
	uint64_t bias;
	struct remote_memory memory;
	struct remote_thread *thread;
	// The process's. By inner TID, the states that searches have passed, which saves those threads a
	// search.
	struct id_map *passed_states;
	uint64_t now_ns;
	bool is_running; // Its frames may change during the walk.
};

struct remote_walker *remote_walker_new(void);
void remote_walker_free(struct remote_walker *walker);
DEFINE_AUTO(remote_walker)

// Valid until the next walk. NULL if the interpreter does not know the thread.
const struct interpreted_stack *remote_walk(struct remote_walker *walker,
					    const struct remote_request *request);
// Names frames that are on no thread, given their addresses from the outermost. Of the request, it needs only
// the interpreter and the memory.
const struct interpreted_stack *remote_walk_listed(struct remote_walker *walker,
						   const struct remote_request *request,
						   const uint64_t *frames, uint32_t count);
