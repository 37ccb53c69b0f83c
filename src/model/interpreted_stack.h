// A thread's frames as its interpreter sees them. It is one block without pointers, so memcpy() copies it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "model/kinds.h"

// The file of a function that is written in C, as Ruby's `sleep` or PHP's `PDO::query`.
#define BUILTIN_FILE "<built-in>"

// A condition variable, or with musl the two that Ruby keeps side by side.
enum { CONDITION_BYTES = 96 };

struct interpreted_frame {
	uint64_t function_id; // A hash of the name and the file.
	// With `is_entry`: an address inside the native frame that runs this one, or 0 where unknown.
	uint64_t entry_address;
	uint32_t name, file; // For interpreted_text().
	uint32_t line;       // 0 where unknown.
	bool is_entry;       // Native code called it, and not another frame of the interpreter.
};

struct interpreted_stack {
	uint32_t size;     // In bytes, with the frames and the texts that follow them.
	uint32_t count;    // 0 for a thread that runs none of the interpreter's code just now.
	enum walk_end end; // WALK_ROOT, WALK_DEPTH_LIMIT, or with no frames WALK_INTERPRETER_TORN.
	bool is_collecting_garbage;
	// It was read while the thread ran, so the registers and stack copy beside it are of another moment.
	bool was_read_apart;
	// The interpreter's loop holds an address at or just after this one while it runs the innermost
	// frame.
	uint64_t position;
	// Addresses of the interpreter's own structures: this thread's, that of the last thread to take the
	// interpreter's lock, and the outermost frame's.
	uint64_t thread_state, lock_holder, root_frame;
	// A futex within CONDITION_BYTES of this address is where the thread waits for that lock. 0 for none.
	uint64_t lock_condition;
	struct interpreted_frame frames[]; // The leaf comes first.
};

// Untrusted, and not always UTF-8.
static inline const char *interpreted_text(const struct interpreted_stack *stack, uint32_t text)
{
	return (const char *)&stack->frames[stack->count] + text;
}
