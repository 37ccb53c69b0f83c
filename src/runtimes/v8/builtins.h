// V8's builtins: machine code in one block of its binary, which has no unwind tables.
#pragma once

#include "base/id_map.h"
#include "base/vector.h"
#include "runtimes/jit_reader.h"
#include "runtimes/v8/heap.h"

enum v8_builtin_role {
	V8_BUILTIN_PLAIN,
	V8_BUILTIN_INTERPRETER, // Makes an interpreted function's frame, and calls its bytecodes' handlers.
	V8_BUILTIN_RESUMER,     // Takes such a frame over, after deoptimization or to remove it.
	V8_BUILTIN_FRAME_MAKER, // Makes its caller's frame for it.
	V8_BUILTIN_ENTRY,       // Native code calls JavaScript through it.
	V8_BUILTIN_DEOPTIMIZER, // Rewrites its caller's frame.
};

struct v8_builtin {
	uint32_t offset;       // In the block.
	uint32_t frame_offset; // Where it first makes a frame. Past its end if it never does.
	enum v8_builtin_role role;
	const char *name; // Without "Builtins_".
};

struct v8_builtins {
	VECTOR(struct v8_builtin) list; // By offset.
	struct section code;            // The block, with its runtime address.
	uint32_t file_offset;           // Of the block.
	const struct v8_machine_code *machine;
	bool have_symbols;
	bool are_unreadable; // V8 has started, and its tables make no sense.
	// V8 maps or copies the block next to its JIT code, where calls can reach it.
	struct id_map copy_by_page;
	uint64_t copies_ns; // When that was last emptied.
};

// False if the binary has neither the builtins' symbols nor a way to their tables.
bool v8_builtins_are_described(struct binary *binary);
// For a stripped binary, false until the process has started V8.
bool v8_builtins_load(struct v8_builtins *builtins, const struct jit_target *target, struct v8_heap *heap);
void v8_builtins_free(struct v8_builtins *builtins);
// Whether the address is in the block or in a copy of it.
bool v8_builtins_hold(struct v8_builtins *builtins, struct v8_heap *heap, uint64_t address, uint32_t *offset);
const struct v8_builtin *v8_builtin_at(const struct v8_builtins *builtins, uint32_t offset);
