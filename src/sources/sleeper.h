// Reads a blocked thread's wait and stack from outside, without disturbing it.
#pragma once

#include "base/cleanup.h"
#include "model/event.h"
#include "model/options.h"
#include "os/procfs_parse.h"
#include "sources/syscall.h"

// What the functions below hand out lasts until the next call on the same sleeper.
struct sleeper *sleeper_new(const struct stack_options *options);
void sleeper_free(struct sleeper *sleeper);
DEFINE_AUTO(sleeper)

// Given `stack->registers` with at least SP, fills in the pieces, `copy_is_cut` and `registers.is_32_bit`.
// The caller must check that the thread did not run meanwhile. False if nothing could be read.
bool sleeper_copy_stack(struct sleeper *sleeper, int32_t pid, int32_t tid, struct raw_stack *stack);

enum sleeper_result {
	SLEEPER_READ,
	SLEEPER_AWAKE,   // It is running or runnable, or it ran during the reading.
	SLEEPER_GONE,    // It has exited, or is doing so.
	SLEEPER_REFUSED, // sleeper_note_refusal() says why.
};

struct sleeper_reading {
	struct event event;                // An EVENT_WAIT_STACK, ready to emit.
	struct syscall_call call;          // For syscall_describe(). `number` is negative outside a call.
	struct procfs_schedstat schedstat; // While `arrivals` stays the same, so does the wait.
};

// The whole reading, from procfs alone.
enum sleeper_result sleeper_read(struct sleeper *sleeper, int32_t pid, int32_t tid,
				 struct sleeper_reading *reading);

// Tells the user why this process cannot be read, unless one has been told of before.
void sleeper_note_refusal(struct sleeper *sleeper, int32_t pid, struct event_sink sink, uint64_t time_ns);

// As source_operations.learn_stack_top. Without it, copies run to the end of the stack's mapping.
void sleeper_learn_stack_top(struct sleeper *sleeper, int32_t tid, uint64_t sp, uint64_t top);
// Drops what is known of a thread that has exited or called exec, and for a leader, of its process.
void sleeper_forget(struct sleeper *sleeper, int32_t tid);
