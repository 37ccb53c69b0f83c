// Judges chains from frame pointers, LBR and Intel PT.
#include "unwind/chain.h"

#include "base/number.h"
#include "unwind/walk_state.h"

enum {
	// LBR gives a call's own address, and a walk the address after it.
	CALL_BYTES_MAX = 8
};

static bool is_signal_frame(const struct walk_frame *frame)
{
	return frame->step->rules && (frame->step->rules->flags & RULE_INTERRUPTS);
}

// How many of the chain's entries the walk begins with. A trace shows no frame for a signal's trampoline.
static uint32_t count_common(struct walk walk, const struct raw_stack *stack, bool *walk_is_used_up)
{
	uint64_t slack = stack->origin == CHAIN_LBR ? CALL_BYTES_MAX : 1;
	uint32_t common = 0, i = 0;

	for (; i < walk.count && common < stack->user_count; i++) {
		uint64_t entry = stack->user[common], ip = walk.frames[i].ip;

		if (MAX(entry, ip) - MIN(entry, ip) <= slack)
			common++;
		else if (!is_signal_frame(&walk.frames[i]))
			break;
	}
	*walk_is_used_up = i == walk.count;
	return common;
}

// Adds the chain's entries from `first` on.
static enum walk_end append(struct walker *walker, const struct raw_stack *stack, uint32_t first,
                            bool drops_strays)
{
	for (uint32_t i = first; i < stack->user_count; i++) {
		struct walk_frame *frame = &walker->frames[walker->count];

		if (walker->count == USER_DEPTH_MAX)
			return WALK_DEPTH_LIMIT;
		*frame = (struct walk_frame){
		        .ip = stack->user[i], .step = &walker->unmapped_step, .is_caller = i > 0};
		walk_locate(walker, frame->ip, frame->is_caller, frame);
		if (i && drops_strays &&
		    (!frame->mapping ||
		     (stack->origin == CHAIN_FRAME_POINTERS && !frame->step->is_return_site)))
			break;
		walker->count++;
		if (frame->step->kind == STEP_ROOT)
			return WALK_ROOT;
	}
	return stack->chain_end ? stack->chain_end : WALK_CHAIN_ENDED;
}

struct walk chain_walk(struct walker *walker, struct address_space space, const struct raw_stack *stack,
                       bool drops_strays)
{
	uint32_t common = 0;

	if (stack->piece_count && walker_can_walk(stack)) {
		struct walk walk = walker_walk(walker, space, stack);
		bool walk_is_used_up;

		common = count_common(walk, stack, &walk_is_used_up);
		// Frame pointers skip callers, so a walk that disagrees with them is the one to believe.
		if (common == stack->user_count ||
		    (walk_is_used_up ? walk.end == WALK_ROOT : stack->origin == CHAIN_FRAME_POINTERS))
			return walk;
		if (!walk_is_used_up)
			common = 0;
	}
	if (!common)
		walk_begin(walker, space, stack);
	enum walk_end end = append(walker, stack, common, drops_strays);

	return (struct walk){walker->frames, walker->count, end, 0};
}
