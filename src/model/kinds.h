// The small enumerations that events and profiles share. Recordings store their numbers: only append.
#pragma once

#include <stdint.h>

enum thread_state { STATE_RUNNING, STATE_RUNNABLE, STATE_BLOCKED, STATE_LOST, STATE_COUNT };

// Why a walk up a stack ended. Only the first is complete.
enum walk_end {
	WALK_ROOT,
	WALK_NO_RULE,
	WALK_SHORT_COPY,
	WALK_UNREADABLE,
	WALK_DEPTH_LIMIT,
	WALK_TRACE_GAP,
	WALK_NO_USER_STACK, // None was taken, or a deferred one never came.
	WALK_NO_BINARY,     // The file that ran is gone, differs or is unreadable.
	WALK_UNSUPPORTED,   // Code of another architecture.
	WALK_CHAIN_ENDED,   // A ready-made chain stopped short of any entry point.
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
	WAIT_STOPPED, // By a signal, a tracer or the freezer.
	WAIT_KIND_COUNT,
};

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

// A system call's result, where the back end cannot see it.
#define RESULT_UNKNOWN INT64_MIN
