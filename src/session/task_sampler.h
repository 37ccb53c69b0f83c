// Records where suspended tasks wait, as the event `tasks`, within a budget of CPU time.
#pragma once

#include "session/interpreter_threads.h"
#include "session/stack_resolver.h"
#include "timeline/timeline.h"

// The tasks of one thread that were found at one stack.
struct task_sample {
	int32_t pid, tid;
	stack_id stack;
	uint64_t weight_ns;
};

// Set the first five, and zero the rest.
struct task_sampler {
	struct resolver *resolver;
	const struct interpreter_threads *threads;
	struct timeline *timeline;
	struct catalog *catalog;
	struct profile_info *info;

	struct id_map processes; // By PID, those whose runtime has tasks: when they were last read.
	struct remote_walker *walker;
	uint64_t due_ns, rounds;
	uint64_t task_count; // In the last round.
	// Events come tens of milliseconds late, so a round's samples wait for them to reach its time.
	VECTOR(struct task_sample) held;
	uint64_t read_ns;
};

void task_sampler_free(struct task_sampler *sampler);
// For each event, with the interpreter of its process.
void task_sampler_observe(struct task_sampler *sampler, struct loaded_interpreter loaded,
			  const struct event *event);
// Reads the tasks if that is due, or the recording ends.
void task_sampler_run(struct task_sampler *sampler, bool is_last);
// Gives the timeline the samples that are held. A cut needs that first, as it changes their stacks' IDs.
void task_sampler_flush(struct task_sampler *sampler);
