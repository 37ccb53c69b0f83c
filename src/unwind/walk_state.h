// The insides of a walker, shared by the walk and its searches.
#pragma once

#include "unwind/stack_copy.h"
#include "unwind/walker.h"

struct walker {
	enum call_graph preference;
	struct rules frame_pointer_rules[2]; // For 64-bit and 32-bit code.
	struct step jit_step, unmapped_step;

	struct address_space space;
	const struct mapping *mapping; // The last one looked up, with its steps.
	struct step_cache *steps;
	struct stack_copy copy;
	bool copy_is_cut, has_left_stack, has_met_jit;
	unsigned trials_left, slots_left; // What this walk's searches may still spend.

	uint32_t count;
	struct walk_frame frames[USER_DEPTH_MAX + 1];
};

// Drops the last walk's frames.
void walk_begin(struct walker *walker, struct address_space space, const struct raw_stack *stack);
// Fills in a frame for the address. False if a call cannot return there, or for a leaf if nothing is mapped.
bool walk_locate(struct walker *walker, uint64_t ip, bool is_caller, struct walk_frame *frame);
// Adds the frame that has these registers, unless it is not credible.
bool walk_enter(struct walker *walker, const struct registers *registers, bool is_caller);
// Goes on from the last frame, whose registers these are, to the end.
enum walk_end walk_on(struct walker *walker, struct registers registers);

// Whether the word at `slot` could be a return address. Counts against the walk's budget.
static inline bool walk_read_caller(struct walker *walker, uint64_t slot, unsigned word,
				    struct walk_frame *caller)
{
	uint64_t value;

	if (!walker->slots_left)
		return false;
	walker->slots_left--;
	return stack_copy_read(&walker->copy, slot, word, &value) && walk_locate(walker, value, true, caller);
}

static inline const struct walk_frame *walk_last_frame(const struct walker *walker)
{
	return &walker->frames[walker->count - 1];
}
