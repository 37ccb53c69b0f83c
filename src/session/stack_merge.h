// Puts an interpreter's frames among the native ones, each just inside the native frame that runs it.
#pragma once

#include "runtimes/interpreter.h"
#include "unwind/walker.h"

// With neither member, it stands for the garbage collector.
struct merged_frame {
	const struct walk_frame *native;
	const struct interpreted_frame *interpreted;
};

// A zeroed one is ready for use, and keeps its memory from one merge to the next.
struct merged_stack {
	VECTOR(struct merged_frame) frames; // The leaf comes first.
	enum walk_end end;
	bool lacks_leaf; // The innermost native frames were left out, so the kernel's must be too.
	VECTOR(uint32_t) hosts;
};

void merged_stack_free(struct merged_stack *merged);

// `walk` is the walk of `raw`. Where frames of the interpreter are missing, the end says why.
void stack_merge(struct merged_stack *merged, struct loaded_interpreter loaded, const struct raw_stack *raw,
		 struct walk walk);
