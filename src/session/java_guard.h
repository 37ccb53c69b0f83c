// Cuts the stacks of a JVM where they may lack compiled callers, unless it is known to link its frames.
#pragma once

#include "base/id_map.h"
#include "unwind/walker.h"

// A zeroed one is ready.
struct java_guard {
	struct id_map by_pid;
	size_t suspects; // Processes whose stacks were cut, and that have not been cleared since.
};

// `walk` is the walker's last. `command` is what a file says was run, or NULL for a live process.
void java_guard_check(struct java_guard *guard, int32_t pid, const char *command, struct walker *walker,
		      struct walk *walk);
// The PID is about to run another program.
void java_guard_forget(struct java_guard *guard, int32_t pid);
// What to tell the user, or NULL.
const char *java_guard_advice(const struct java_guard *guard);
void java_guard_free(struct java_guard *guard);
