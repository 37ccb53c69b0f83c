// Tasks: goroutines, coroutines and their like, which are on no thread while they wait.
#pragma once

#include "model/task_reason.h"
#include "runtimes/interpreter.h"

enum { TASKS_MAX = 1 << 18 }; // The most that are read at once.

// Its frames are either an interpreter's or native.
struct suspended_task {
	uint64_t thread_state; // Of the thread that runs it; 0 if any may.
	const char *name;      // "" unless names are wanted.
	const struct interpreted_stack *stack;
	const uint64_t *chain; // From the leaf: an instruction's address, then return addresses.
	uint32_t chain_length;
	enum walk_end chain_end;
};

struct task_search {
	const struct mapping *mapping;    // The one that `runs_in` accepted.
	struct loaded_interpreter loaded; // The interpreter in it, if any.
	struct address_space space;
	struct remote_memory memory;
	uint64_t stride, phase; // One task in `stride` is read. `phase` says which.
	uint64_t most;          // Any after this many are only counted.
	bool wants_names;

	// Takes the addresses of an interpreter's frames, the outermost first. The result lasts until the
	// next call.
	const struct interpreted_stack *(*name_frames)(void *context, const uint64_t *frames, uint32_t count);
	void (*take)(void *context, const struct suspended_task *task);
	// Tells the user why there are none to be had.
	void (*note)(void *context, const char *text);
	void *context;
};

struct task_operations {
	// Whether a process with this mapping may have such tasks. The mapping has a binary.
	bool (*runs_in)(const struct mapping *mapping, const struct interpreter *interpreter);
	// Returns how many there are, suspended or not.
	uint64_t (*list)(const struct task_search *search);
	const struct task_vocabulary *vocabulary; // NULL where stacks do not tell why a task waits.
};

// NULL unless the mapping holds a runtime that has tasks. `interpreter` is the one in it, or NULL.
const struct task_operations *runtimes_tasks_in(const struct mapping *mapping,
						const struct interpreter *interpreter);
// Those of the runtimes that have one, by number. NULL past the last.
const struct task_vocabulary *runtimes_task_vocabulary(size_t index);
