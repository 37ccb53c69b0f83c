// Interpreters' frames for samples of running time.
//
// A sample reaches dwell a millisecond after it was taken, when such frames have long changed. So each round
// reads those of the threads that are on a CPU just then, and a thread's samples take its latest reading.
#pragma once

#include "sources/interpreter_reader.h"
#include "sources/perf/thread_table.h"

// Set `reader`, and zero the rest.
struct running_frames {
	struct interpreter_reader *reader;
	bool is_needed;           // A sampled process has had an interpreter.
	struct id_map tid_by_cpu; // The last recorded thread to have run there.
};

void running_frames_free(struct running_frames *frames);

// For each switch and sample.
void running_frames_follow(struct running_frames *frames, struct tracked_thread *thread,
			   enum thread_state state);
// The frames for a sample of the thread, or NULL.
const struct interpreted_stack *running_frames_of(struct running_frames *frames,
						  const struct tracked_thread *thread);
// Call it just after the rings have been drained, while the threads' states are fresh.
void running_frames_read(struct running_frames *frames, const struct thread_table *threads);
