// Reads parked goroutines from outside their process.
#pragma once

#include "base/id_map.h"
#include "runtimes/go/pclntab.h"
#include "runtimes/tasks.h"

enum { GOROUTINE_BYTES_MAX = 512 }; // Every field that is read ends before this.

// Where the fields of the runtime's `g` are.
enum goroutine_field { G_STACK, G_THREAD, G_CONTEXT, G_STATUS, G_ID, G_RUN_COUNT, G_FIELD_COUNT };

struct goroutine_layout {
	uint32_t at[G_FIELD_COUNT];
	uint32_t bytes; // Enough to hold them all. 0 until it has been read.
};

// One Go binary. Addresses are ELF addresses.
struct go_program {
	enum architecture architecture;
	struct go_table table;
	uint64_t all_goroutines; // The slice `runtime.allgs`.
	uint64_t goroutine_type; // The description of `runtime.g` that reflection would use.
	uint8_t wrapper_id;      // The `function_id` of the wrappers that the compiler makes.
	struct goroutine_layout layout;
	struct id_map steps; // By address, what a walk has found there.
};

// Reads the layout from the description at this runtime address.
bool goroutine_layout_read(struct goroutine_layout *layout, struct remote_memory memory, uint64_t type);
// As task_operations.list, for a program whose layout has been read. `bias` is from ELF to runtime addresses.
uint64_t goroutines_list(struct go_program *program, uint64_t bias, const struct task_search *search);

// The members of task_operations.
bool go_runs_in(const struct mapping *mapping, const struct interpreter *interpreter);
uint64_t go_list_tasks(const struct task_search *search);
