// A thread's latest stack from inside the kernel, kept until it is known who else needs it.
#pragma once

#include "base/vector.h"
#include "model/event.h"

// A zeroed one is empty. Its memory is reused from one stack to the next.
struct saved_stack {
	uint64_t time_ns;
	struct raw_stack raw; // Without kernel names or a cookie.
	VECTOR(uint64_t) addresses;
	VECTOR(struct stack_piece) pieces;
	VECTOR(uint8_t) bytes, interpreted;
};

void saved_stack_set(struct saved_stack *saved, uint64_t time_ns, const struct raw_stack *stack);
void saved_stack_free(struct saved_stack *saved);
