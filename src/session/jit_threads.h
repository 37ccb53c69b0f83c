// Gives threads the names that their process's JIT reader has for them.
#pragma once

#include "base/id_map.h"
#include "runtimes/jit_reader.h"

// A zeroed one is ready for use.
struct jit_threads {
	struct id_map by_tid;
};

void jit_threads_free(struct jit_threads *threads);

// Takes every event, and emits an EVENT_NAME before it where one is due. `reader` is that of the event's
// process if the event has a thread's own stack, and otherwise NULL.
void jit_threads_take(struct jit_threads *threads, struct jit_reader *reader, const struct event *event,
		      struct event_sink sink);
