// Reads a blocked thread's wait and stack from outside, without disturbing it.
#pragma once

#include "base/cleanup.h"
#include "model/event.h"
#include "model/options.h"
#include "os/procfs_parse.h"
#include "sources/targets/procfs_targets.h"

// What the functions below hand out lasts until the next call on the same sleeper.
struct procfs_sampler *procfs_sampler_new(const struct stack_options *options);
void procfs_sampler_free(struct procfs_sampler *sampler);
DEFINE_AUTO(procfs_sampler)

// For the frames of running threads.
struct interpreter_reader *procfs_sampler_interpreters(struct procfs_sampler *sampler);

// Given `stack->registers` with at least SP, fills in the pieces, `copy_is_cut`, `interpreted` and
// `registers.architecture`. The caller must check that the thread did not run meanwhile. False if nothing
// could be read.
bool procfs_sampler_copy_stack(struct procfs_sampler *sampler, int32_t pid, int32_t tid,
			       struct raw_stack *stack);

enum procfs_sample_result {
	PROCFS_SAMPLE_TAKEN,
	PROCFS_SAMPLE_AWAKE,   // It is running or runnable, or it ran during the procfs sample.
	PROCFS_SAMPLE_GONE,    // It has exited, or is doing so.
	PROCFS_SAMPLE_REFUSED, // procfs_sampler_note_refusal() says why.
};

struct procfs_sample {
	struct event event;                // An EVENT_WAIT_STACK, ready to emit.
	struct syscall_invocation call;    // For syscall_describe(). `number` is negative outside a call.
	struct procfs_schedstat schedstat; // While `arrivals` stays the same, so does the wait.
};

// The whole procfs sample, from procfs alone.
enum procfs_sample_result procfs_sampler_read(struct procfs_sampler *sampler, int32_t pid, int32_t tid,
					      struct procfs_sample *procfs_sample);

// What it reads the targets of waits with.
struct procfs_targets *procfs_sampler_targets(struct procfs_sampler *sampler);

// Tells the user why this process cannot be read, unless one has been told of before.
void procfs_sampler_note_refusal(struct procfs_sampler *sampler, int32_t pid, struct event_sink sink,
				 uint64_t time_ns);

// As source_operations.learn_stack_top. Without it, copies run to the end of the stack's mapping.
void procfs_sampler_learn_stack_top(struct procfs_sampler *sampler, int32_t tid, uint64_t sp, uint64_t top);
// Drops what is known of a thread that has exited or called exec, and for a leader, of its process.
void procfs_sampler_forget(struct procfs_sampler *sampler, int32_t tid);
