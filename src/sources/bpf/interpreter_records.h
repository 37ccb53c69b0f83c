// SPDX-License-Identifier: MIT OR GPL-2.0-only
// What the BPF walk of interpreters and its reader share: the maps' values, and the records.
#pragma once

#include "runtimes/interpreter_layout.h"

enum {
	BPF_INTERPRETERS_MAX = 64, // Distinct builds in one recording.
	BPF_INTERPRETER_PROCESSES_MAX = 1 << 16,
};

struct walk_controls {
	uint32_t workspace_count;
	uint32_t code_generation; // The reader changes it to have all code sent again.
};

// By the size of the mapping that holds an interpreter's loop.
struct interpreter_code {
	uint64_t start; // That mapping's ELF address.
	uint64_t interpreter;
};

// By PID. A wrong one does no harm, as the walk then finds no state with the thread's pthread_t.
struct interpreter_process {
	uint64_t bias;
	uint64_t exec_id;     // The kernel's count of execs, plus one. 0 for whatever it is at the next walk.
	uint32_t interpreter; // Its index in the layouts, plus one. 0 for none.
	uint32_t looks;       // How many stacks have been searched for one since that exec.
};

// RECORD_INTERPRETED, cut after the last frame. It comes before the record with the same TID and time.
struct interpreted_record {
	uint32_t type;
	int32_t tid;
	uint64_t time_ns;
	struct walked_stack stack;
};

// RECORD_CODE, cut after the last part. It comes before any stack that has its key.
struct code_record {
	uint32_t type;
	uint32_t interpreter;
	struct walked_code code;
};
