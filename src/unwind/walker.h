// Walks a copied stack from its registers to its root.
#pragma once

#include "binary/machine.h"
#include "model/event.h"
#include "runtimes/jit_reader.h"
#include "unwind/rule_cache.h"

struct walk_frame {
	uint64_t ip;                     // The next instruction: for a caller, its return address.
	uint64_t sp;                     // As it was in this frame.
	const struct mapping *mapping;   // NULL outside every mapping.
	struct cached_rule *cached_rule; // Shared by all JIT frames.
	bool is_caller;
	struct jit_frame_id jit_id; // From the JIT reader, or zeros.
};

// Valid until the walker's next walk.
struct walk {
	const struct walk_frame *frames; // The leaf comes first.
	uint32_t count;
	enum walk_end end;
	uint64_t top;      // Not 0: the walk is complete, kept to one stack, and read nothing from here up.
	bool may_have_jit; // False only if no frame is of JIT code.
};

struct walker *walker_new(enum call_graph preference);
void walker_free(struct walker *walker);
DEFINE_AUTO(walker)

// For the walks that follow, of a stack that was copied at `time_ns`. `reader` may be NULL.
void walker_use_reader(struct walker *walker, struct jit_reader *reader, uint64_t time_ns);

static inline bool walker_can_walk(const struct raw_stack *stack)
{
	return register_is_known(&stack->registers, REGISTER_SP) &&
	       register_is_known(&stack->registers, REGISTER_IP);
}

// Uses the stack's registers and pieces. Finds at most USER_DEPTH_MAX frames.
struct walk walker_walk(struct walker *walker, struct address_space space, const struct raw_stack *stack);

// An address inside the frame's function.
static inline uint64_t walk_frame_address(const struct walk_frame *frame)
{
	return frame->ip - (frame->is_caller && !frame->cached_rule->is_not_called);
}
