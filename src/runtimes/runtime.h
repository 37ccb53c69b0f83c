// The one interface to language runtimes. Each has a folder here, and no code outside names one.
#pragma once

#include "binary/binary.h"
#include "binary/source_location.h"
#include "model/frame_family.h"

struct jit_target;

// What unwinding needs to know of an address in code that a runtime's own table describes.
struct managed_frame {
	uint64_t function_address, function_end;
	uint32_t depth_bytes; // How far SP lies below where it was at the function's entry.
	bool writes_sp;       // The function moves SP in ways that the depth does not follow.
	bool is_root;
	bool is_injected;    // A signal handler made it look as if the interrupted instruction had called it.
	bool is_return_site; // Code returns here, though no call precedes it.
	bool has_c_frame;    // C calls it. On arm64 it saves FP and the link register at its frame's top.
	// It injects a call, so the registers in the signal's frame may be half rewritten: only while its own
	// code runs, or during its calls too.
	bool injects, injects_across_calls;
};

// On arm64, a handler that injects a call first lowers SP by this much, and saves the link register there.
enum { ARM64_INJECTED_BYTES = 16 };

// A table of functions that a runtime keeps even in stripped binaries. Addresses are ELF addresses, and both
// look-ups are false where the table has no function.
struct function_table {
	bool (*find_frame)(const struct function_table *table, uint64_t address, struct managed_frame *frame);
	bool (*find_names)(const struct function_table *table, uint64_t address, struct locations *found);
};

enum { JIT_NAME_PART_BYTES = 4096 };

struct jit_name {
	char function[JIT_NAME_PART_BYTES], file[JIT_NAME_PART_BYTES];
};

// A walk that passed through JIT code, as a runtime needs it to tell whether frames were skipped.
// Frames are numbered from the leaf.
struct jit_walk {
	int32_t pid;
	const char *command; // What a file says was run, or NULL for a live process.
	uint32_t count;
	bool is_complete;
	void *context;
	// The frame's bounds on the stack. False unless it is JIT code's, and was left by its frame pointer.
	bool (*linked_frame)(void *context, uint32_t index, uint64_t *start, uint64_t *end);
	bool (*read_word)(void *context, uint64_t address, uint64_t *value);
	// Whether the word at the address could be a return address into JIT code.
	bool (*returns_to_jit)(void *context, uint64_t address);
};

// Whether a process's JIT code links all its frames through the frame pointer.
enum frame_links { FRAME_LINKS_UNKNOWN, FRAME_LINKS_DOUBTED, FRAME_LINKS_KEPT };

// Any member but the name may be NULL.
struct runtime {
	const char *name;
	// How the file names of its programs and libraries begin. The list ends with NULL.
	const char *const *file_prefixes;

	// What the names of its frames say of a wait.
	struct family_rows frame_families;

	// For a runtime whose frames are on its heap: see runtimes/interpreter.h.
	const struct interpreter_operations *interpreter;

	// For a runtime that parks tasks off its threads: see runtimes/tasks.h.
	const struct task_operations *tasks;

	// NULL for a binary without its code. The caller frees the table, which lasts as long as the binary.
	struct function_table *(*open_function_table)(struct binary *binary);

	// For a runtime whose generated code keeps its frames on the native stack: see runtimes/jit_reader.h.
	// Asked for each binary that is named as the runtime's are. NULL unless this one holds its compiler.
	struct jit_reader *(*open_jit_reader)(const struct jit_target *target);

	// Takes apart a name from a perf map or jitdump. False if it is not spelled as this runtime's are.
	bool (*parse_jit_name)(const char *name, struct jit_name *storage, struct location *location);
	// How many frames, from the leaf, surely have none missing between them. `links` is the process's.
	uint32_t (*count_sure_frames)(const struct jit_walk *walk, enum frame_links *links);
	// Whether a walk that found no further caller has come to the start of a stack that the runtime made.
	bool (*reaches_own_root)(const struct jit_walk *walk);
	// What the user must do for it to write its JIT code's names, and to link its frames.
	const char *jit_names_advice, *frame_pointer_advice;
};

// The runtime that a program or library belongs to, going by its file name; or NULL.
const struct runtime *runtime_of_path(const char *path);

// Those of the runtimes that have any, by number. Past the last, `rows` is NULL.
struct family_rows runtimes_frame_families(size_t index);

// These ask each runtime in turn.
struct function_table *runtimes_open_function_table(struct binary *binary);
// A name that no runtime claims is kept whole. The result points into `storage`.
struct location runtimes_parse_jit_name(const char *name, struct jit_name *storage);
// What the user must do for the program with this name or path to write its JIT code's names.
const char *runtimes_jit_names_advice(const char *program);
