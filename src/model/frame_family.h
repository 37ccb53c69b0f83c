// What a frame's name can tell. analysis/frame_families.c has the names, and says what each family is for.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum frame_family {
	// Kinds of wait. Where a stack has several the first wins: a lock taken inside fsync is a disk wait.
	FAMILY_STOPPED,
	FAMILY_RECLAIM,
	FAMILY_SWAP,
	FAMILY_PAGE_FAULT,
	FAMILY_CHILD,
	FAMILY_DISK,
	FAMILY_POLL,
	FAMILY_PIPE_OR_SOCKET,
	FAMILY_SLEEP,
	FAMILY_LOCK,

	// What a wait is for.
	FAMILY_MUTEX,
	FAMILY_CONDITION,
	FAMILY_SEMAPHORE,
	FAMILY_PARKING,
	FAMILY_JOIN,
	FAMILY_ACCEPT,
	FAMILY_SEND,
	FAMILY_EVENT_LOOP,
	FAMILY_SIGNAL_WAIT,
	FAMILY_RUNTIME_IDLE,
	FAMILY_RUNTIME_CORE, // A binary in which only a runtime's own threads stay from start to wait.
	FAMILY_RUNTIME_EXIT, // Stops the program's threads for good.
	FAMILY_TASK_POLLER,  // Waits on the descriptors of all parked tasks, idle or not.
	FAMILY_RUNTIME_LOCK,
	FAMILY_RUNTIME_SLEEP,
	FAMILY_RUNTIME_SIGNAL, // Waits for another thread's word, even inside a function that holds a lock.
	FAMILY_GIL,            // Takes or hands over an interpreter's global lock.
	FAMILY_GIL_OWNER,      // A binary whose only condition variables are that lock's.
	FAMILY_SAFEPOINT,      // Waits while the runtime collects garbage, or has stopped all threads.
	FAMILY_LIBRARY_NEED,
	FAMILY_SERVES_REQUEST, // A server calls it for each request.

	// Hints in the names of a program's own functions.
	FAMILY_TAKES_WORK,
	FAMILY_NEEDS_SOMETHING,
	FAMILY_DELAYS_WORK,
	FAMILY_HOUSEKEEPING,

	// Frames that do not say where in the program a thread was.
	FAMILY_C_LIBRARY,
	FAMILY_SYSTEM,
	FAMILY_WRAPPER,
	FAMILY_WAIT_NAME, // Says more of a wait than what it calls, which a report then leaves out.
	FAMILY_CLOSURE, // It is named for the function around it, so it is no wrapper whatever its last word.
	FAMILY_START_UP,
	FAMILY_MAIN_CALLER,
	FAMILY_SCHEDULE,
	FAMILY_SCHEDULER,
	FAMILY_TRACING,
	FAMILY_COLLECTOR,      // Reports show it and all that it calls as one frame of garbage collection.
	FAMILY_RUNS_CALLBACKS, // An event loop, which takes no other work while one of them runs.
	FAMILY_POOL_JOB,       // Runs one job of a runtime's pool of threads, whose size is fixed.

	// What the kernel was doing when it woke a thread.
	FAMILY_SIGNAL_DELIVERY,
	FAMILY_EXIT,
	FAMILY_KILLS_THREADS,
	FAMILY_INTERRUPT_ENTRY,
	FAMILY_INTERRUPT_EXIT,
	FAMILY_DISK_COMPLETION,
	FAMILY_NETWORK_COMPLETION,
	FAMILY_TIMER_EXPIRY,
	FAMILY_COUNT,
};

// Bits made by IN_FAMILY().
typedef uint64_t family_set;
#define IN_FAMILY(family) (UINT64_C(1) << FAMILY_##family)

// Some members of a family. Each list has single spaces between its names, and may be NULL.
// A `*` at either end of a name matches any text there. What follows a name after `.`, `@`, `(`, `<` or a
// space does not count, so that `read` matches `read.isra.0` and `read(int)`.
struct family_names {
	enum frame_family family;
	const char *kernel;      // Functions of the kernel.
	const char *calls;       // System calls, and the C library's functions for them.
	const char *user;        // Other functions.
	const char *user_within; // Paths of source files. If given, `user` counts only there.
	const char *binaries;    // File names, all of whose functions belong.
	const char *sources;     // Paths of source files, likewise.
	const char *not_sources; // Those among them that do not.
	const char *any_word;    // A function belongs if its name has one of these words,
	const char *all_words;   // or has none but these. `WaitLatch` and `wait_latch` have the same two.
};

struct family_rows {
	const struct family_names *rows;
	size_t count;
};
