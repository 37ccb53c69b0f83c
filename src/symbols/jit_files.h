// Follows the perf map and the jitdump of one process, which may still be growing.
#pragma once

#include "binary/machine.h"
#include "symbols/jit_code.h"

// Reading a file stops here.
#define JIT_FILE_BYTES_MAX (UINT64_C(4) << 30)

// `process` must outlive the result.
struct jit_files *jit_files_new(const struct jit_process *process, bool live);
void jit_files_free(struct jit_files *files);

struct jit_sighting {
	uint32_t generation; // Differs wherever the code at the address may differ.
	bool is_settled;     // Nothing that is written later can change what jit_files_find() says of it.
};

// For each sample: reads the files only if they may have grown between the last reading and `time_ns`.
struct jit_sighting jit_files_sight(struct jit_files *files, uint64_t address, uint64_t time_ns);
// Reads what has been written since the last reading.
void jit_files_catch_up(struct jit_files *files);
// Reads the rest, including a last line without a newline, and closes the files. Repeats are ignored.
void jit_files_finish(struct jit_files *files);
// The name of the code that was at the address then, or NULL.
const char *jit_files_find(struct jit_files *files, uint64_t address, uint64_t time_ns);

bool jit_files_exist(const struct jit_files *files);
// Why a file, or some of it, was not used; or NULL.
const char *jit_files_problem(const struct jit_files *files);
