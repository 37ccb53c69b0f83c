// The small enumerations that events and profiles share. Recordings store their numbers: only append.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum thread_state { STATE_RUNNING, STATE_RUNNABLE, STATE_BLOCKED, STATE_LOST, STATE_COUNT };

// Why a walk up a stack ended. Only the first is complete.
enum walk_end {
	WALK_ROOT,
	WALK_NO_RULE, // No credible caller was found, for none of the reasons below.
	WALK_SHORT_COPY,
	WALK_UNREADABLE,
	WALK_DEPTH_LIMIT,
	WALK_TRACE_GAP,
	WALK_NO_USER_STACK,  // None was taken, or a deferred one never came.
	WALK_NO_BINARY,      // The file that ran is gone, differs or is unreadable.
	WALK_UNSUPPORTED,    // Code of another architecture.
	WALK_CHAIN_ENDED,    // A ready-made chain stopped short of any entry point.
	WALK_STALE_MAPPINGS, // Records of mappings were lost, so it is not known what code lay at an address.
	WALK_NO_TABLE,       // No unwind table covers the code, and nothing else gave its caller.
	WALK_LOST_REGISTER,  // The table needs a register that was not captured.
	WALK_CONTEXT_SWITCH, // The code was loading another frame's registers, as a throw or a coroutine
			     // does.
	// The native frames are there, but an interpreter's frames among them are not:
	WALK_INTERPRETER_UNREAD,  // They could not be read for this stack.
	WALK_INTERPRETER_TORN,    // They changed while they were read.
	WALK_INTERPRETER_UNKNOWN, // dwell does not know its version.
	WALK_JIT_GONE,            // JIT code was replaced, or its process ended, before it could be read.
	WALK_JIT_UNSETTLED,  // JIT code was building or removing a frame, which has no known shape meanwhile.
	WALK_FRAMES_ON_HEAP, // A virtual thread's outer frames had not been brought back to the stack.
	WALK_END_COUNT,
};

enum wait_kind {
	WAIT_OTHER,
	WAIT_DISK,
	WAIT_LOCK,
	WAIT_SLEEP,
	WAIT_POLL,
	WAIT_PIPE_OR_SOCKET,
	WAIT_CHILD,
	WAIT_PAGE_FAULT,
	WAIT_CPU_QUEUE,
	WAIT_STOPPED,   // By a signal, a tracer or the freezer.
	WAIT_RECLAIM,   // For the kernel to free memory, or held back at a cgroup's memory limit.
	WAIT_SWAP,      // For a page to come back from swap.
	WAIT_GIL,       // For an interpreter's global lock.
	WAIT_SAFEPOINT, // Paused by its runtime, for the garbage collector or other work that stops every
			// thread.
	WAIT_KIND_COUNT,
};

// What a wait was for. A blocked thread waits for one of the first four, and a runnable one for a CPU.
enum wait_target_kind {
	FOR_UNKNOWN,
	FOR_FILE,
	FOR_SOCKET,
	FOR_PIPE,
	FOR_FILE_LOCK,
	FOR_CPU_QUOTA,   // Its cgroup had used up its quota.
	FOR_BUSY_CPU,    // Another thread had the CPU.
	FOR_CPU_WAKE_UP, // The CPU was idle, and took this long to start it.
	FOR_KIND_COUNT,
};

static inline bool is_for_cpu(enum wait_target_kind kind)
{
	return kind >= FOR_CPU_QUOTA && kind <= FOR_CPU_WAKE_UP;
}

// Where a socket stands in its exchange. This tells waiting for work from waiting for a dependency.
enum socket_role {
	ROLE_UNKNOWN,
	ROLE_LISTENING,
	ROLE_AWAITING_REQUEST, // Accepted, and owing no reply.
	ROLE_OWING_REPLY,      // Accepted, and in the middle of a request or of its reply.
	ROLE_AWAITING_REPLY,   // Connected by this side, which has written to it or is still connecting.
	ROLE_COUNT,
};

static inline bool role_awaits_work(enum socket_role role)
{
	return role == ROLE_LISTENING || role == ROLE_AWAITING_REQUEST;
}

enum waker_kind {
	WAKER_UNKNOWN,
	WAKER_THREAD,   // One in the recording.
	WAKER_OUTSIDER, // A thread that is not recorded: only its name is known.
	WAKER_TIMER,
	WAKER_DISK,
	WAKER_NETWORK,
	WAKER_INTERRUPT, // Any other.
	WAKER_KIND_COUNT,
};

// What a back end can do, as bits. Code asks for these, and never compares a back end's name.
enum ability {
	ABILITY_RUNNING_STACKS = 1,     // It takes the stacks of running threads.
	ABILITY_KERNEL_WAIT_STACKS = 2, // The kernel takes its waits' stacks: it needs no ptrace access.
	ABILITY_EXIT_WAKERS = 4,        // It sees the wake-ups that a thread makes as it exits.
	ABILITY_PERF_SAMPLES = 8,       // It replays a perf.data, and keeps each sample as perf took it.
	ABILITY_REQUESTS = 16,          // It timed requests in this recording.
};

// A system call's result, where the back end cannot see it.
#define RESULT_UNKNOWN INT64_MIN
