// What an interpreter knows of its threads and the kernel does not: their names, and who holds its lock.
#pragma once

#include "base/id_map.h"
#include "model/event.h"
#include "runtimes/interpreter.h"

// A zeroed one is ready for use.
struct interpreter_threads {
	struct id_map by_tid;
	struct id_map tid_by_state; // By a hash of the PID and the address of a thread's state.
};

void interpreter_threads_free(struct interpreter_threads *threads);

// Call it for each event before the timeline has it, with the interpreter of its process. It gives a wait for
// the interpreter's lock its kind, and emits what the timeline should have first:
// - An EVENT_NAME, where the program has named the thread.
// - An EVENT_WAKE by the lock's holder. Python's threads wait with a timeout, and a timer is not to blame.
void interpreter_threads_take(struct interpreter_threads *threads, struct loaded_interpreter loaded,
			      struct event *event, struct event_sink sink);
// For an EVENT_WAKE: puts the holder in place of a timer. Returns whether it did.
bool interpreter_threads_take_wake(struct interpreter_threads *threads, struct event *event);

// 0 where no stack has shown whose state that is.
int32_t interpreter_threads_find(const struct interpreter_threads *threads, int32_t pid,
				 uint64_t thread_state);

// The name that the program has given the event's thread. The event must have interpreted frames.
bool interpreter_thread_name(struct loaded_interpreter loaded, const struct event *event,
			     char name[INTERPRETER_TEXT_BYTES]);

// Corrects the cause of a wait by what the interpreter knows. `raw` is the waiter's stack, or NULL.
void interpreter_name_wait(struct loaded_interpreter loaded, const struct raw_stack *raw,
			   struct wait_cause *cause);
