// Cuts a stack where the process's runtime says that the walk may have skipped frames of JIT code.
#pragma once

#include "base/id_map.h"
#include "unwind/walker.h"

// A zeroed one is ready.
struct jit_walks {
	struct id_map by_pid;
	size_t doubted_count; // Processes whose stacks were cut, and that have not been cleared since.
	const struct runtime *doubted_runtime;
};

// `walk` is the walker's last. `command` is what a file says was run, or NULL for a live process.
void jit_walks_check(struct jit_walks *walks, int32_t pid, const char *command, struct walker *walker,
		     struct walk *walk);
// The PID is about to run another program.
void jit_walks_forget(struct jit_walks *walks, int32_t pid);
// New text on what was cut and what to do about it, or NULL.
char *jit_walks_note(const struct jit_walks *walks);
void jit_walks_free(struct jit_walks *walks);
