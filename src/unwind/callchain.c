// Judges chains from frame pointers, LBR and Intel PT.
#include "unwind/callchain.h"

#include "base/number.h"
#include "unwind/call_site.h"
#include "unwind/jit_frames.h"

enum {
	// LBR gives a call's own address, and a walk the address after it.
	CALL_BYTES_MAX = 8 // An indirect call with a prefix, an index and a 32-bit offset.
};

static bool is_signal_frame(const struct walk_frame *frame)
{
	return frame->cached_rule->rules && (frame->cached_rule->rules->flags & RULE_INTERRUPTS);
}

static bool links_frame(const struct walk_frame *frame)
{
	const struct cached_rule *cached_rule = frame->cached_rule;

	return cached_rule->from_fp || cached_rule->sets_fp ||
	       (cached_rule->is_managed && cached_rule->rules &&
		cached_rule->rules->registers[REGISTER_FP].kind != REGISTER_RULE_SAME) ||
	       (cached_rule->kind == CACHED_RULE_UNKNOWN && frame->is_caller);
}

// Counts the chain's leading entries that match the walk's frames. `joins` is set if the last match is the
// walk's last frame, so that the chain can continue it. Some frames have no entry: a signal's trampoline in
// LBR and PT, and with frame pointers, the caller of a function that has not linked its frame.
static uint32_t count_common(struct walk walk, const struct raw_stack *stack, bool *joins)
{
	uint64_t slack = stack->origin == CHAIN_LBR ? CALL_BYTES_MAX : 1;
	uint32_t common = 0;

	*joins = false;
	for (uint32_t i = 0; i < walk.count && common < stack->user_count; i++) {
		uint64_t entry = stack->user[common], ip = walk.frames[i].ip;
		bool may_be_absent = stack->origin == CHAIN_FRAME_POINTERS
					     ? i && !walk.frames[i - 1].cached_rule->from_fp
					     : is_signal_frame(&walk.frames[i]);

		if (MAX(entry, ip) - MIN(entry, ip) <= slack) {
			common++;
			*joins = i == walk.count - 1;
		} else if (!may_be_absent) {
			break;
		}
	}
	return common;
}

static struct walk_frame *locate_entry(struct walker *walker, const struct raw_stack *stack, uint32_t index)
{
	struct walk_frame *frame = &walker->frames[walker->count];

	*frame = (struct walk_frame){
		.ip = stack->user[index], .cached_rule = &walker->unmapped_rule, .is_caller = index > 0};
	walk_locate(walker, frame->ip, frame->is_caller, frame);
	if (frame->cached_rule->kind == CACHED_RULE_JIT_READER)
		jit_frames_name_entry(walker, frame);
	return frame;
}

// Adds the chain's entries from `first` on.
static enum walk_end append(struct walker *walker, const struct raw_stack *stack, uint32_t first,
			    bool drops_strays)
{
	for (uint32_t i = first; i < stack->user_count; i++) {
		if (walker->count == USER_DEPTH_MAX)
			return WALK_DEPTH_LIMIT;
		const struct walk_frame *frame = locate_entry(walker, stack, i);

		if (i && drops_strays &&
		    (!frame->mapping ||
		     (stack->origin == CHAIN_FRAME_POINTERS && !frame->cached_rule->is_return_site)))
			break;
		walker->count++;
		if (frame->cached_rule->kind == CACHED_RULE_ROOT)
			return WALK_ROOT;
		if (stack->origin == CHAIN_FRAME_POINTERS &&
		    (frame->cached_rule->kind == CACHED_RULE_LANDING ||
		     frame->cached_rule->kind == CACHED_RULE_CONTEXT_SWITCH))
			return WALK_CONTEXT_SWITCH;
		// FP is the system stack's here, so the chain's next entry would skip the goroutine's frames.
		if (stack->origin == CHAIN_FRAME_POINTERS &&
		    frame->cached_rule->kind == CACHED_RULE_SYSTEM_STACK && frame->cached_rule->cfa_words)
			break;
	}
	return stack->chain_end ? stack->chain_end : WALK_CHAIN_ENDED;
}

// Up to Go 1.20, the functions that switch stacks link no frame, so the chain lacks their caller. That
// function is found as the target of the call before the chain's next entry.
static bool add_skipped_caller(struct walker *walker, const struct raw_stack *stack, uint32_t next)
{
	// On arm64 those functions replace FP, so the chain does not go on in the stack that they left.
	if (has_link_register(stack->registers.architecture))
		return false;
	struct walk_frame *frame = locate_entry(walker, stack, next);
	uint64_t function = frame->mapping ? site_called_address(frame) : 0;

	if (!function || !walk_locate(walker, function, false, frame))
		return false;
	walker->count++;
	return true;
}

// Around a call of duffzero or duffcopy, Go's arm64 code links a record with the call's return address. A
// walk that was interrupted there has that address already, from a register.
static bool repeats_last_frame(const struct walker *walker, const struct raw_stack *stack, uint32_t next)
{
	const struct walk_frame *frame = &walker->frames[walker->count - 1];

	return has_link_register(stack->registers.architecture) && frame->cached_rule->is_managed &&
	       stack->user[next] == frame->ip && (!frame->is_caller || !frame[-1].is_caller);
}

// Goes on from a walk that ran out of bytes, for as long as each frame is known to be linked.
static enum walk_end follow_links(struct walker *walker, const struct raw_stack *stack, uint32_t first,
				  enum walk_end end)
{
	const struct walk_frame *frame = &walker->frames[walker->count - 1];
	bool is_repeated = repeats_last_frame(walker, stack, first);

	if (walker->count == USER_DEPTH_MAX ||
	    !(frame->cached_rule->kind == CACHED_RULE_SYSTEM_STACK ? add_skipped_caller(walker, stack, first)
								   : links_frame(frame)))
		return end;
	for (uint32_t i = first + is_repeated; i < stack->user_count && walker->count < USER_DEPTH_MAX; i++) {
		frame = locate_entry(walker, stack, i);
		if (!frame->cached_rule->is_return_site)
			break;
		walker->count++;
		if (frame->cached_rule->kind == CACHED_RULE_ROOT)
			return WALK_ROOT;
		if (!links_frame(frame))
			break;
	}
	return end;
}

static struct walk ended(const struct walker *walker, enum walk_end end)
{
	return (struct walk){walker->frames, walker->count, end, 0, walker->has_met_jit};
}

struct walk chain_walk(struct walker *walker, struct address_space space, const struct raw_stack *stack,
		       bool drops_strays)
{
	if (stack->piece_count && walker_can_walk(stack)) {
		struct walk walk = walker_walk(walker, space, stack);
		bool joins = false, has_links = stack->origin == CHAIN_FRAME_POINTERS;
		uint32_t common = has_links && walk.end == WALK_ROOT ? stack->user_count
								     : count_common(walk, stack, &joins);

		if (common == stack->user_count || (joins ? walk.end == WALK_ROOT : has_links))
			return walk;
		if (joins)
			return ended(walker, has_links ? follow_links(walker, stack, common, walk.end)
						       : append(walker, stack, common, drops_strays));
	}
	walk_begin(walker, space, stack);
	return ended(walker, append(walker, stack, 0, drops_strays));
}
