// Tries places on the stack for a lost register, each by a trial walk to the root.
#include "unwind/recover.h"

#include "base/number.h"
#include "unwind/apply.h"
#include "unwind/arch/code.h"
#include "unwind/site.h"

enum { REALIGNED_FRAME_BYTES = 8192, ALIGNMENT_BYTES_MAX = 256 };

static bool calls_agree(const struct walker *walker, uint32_t first)
{
	for (uint32_t i = first; i + 1 < walker->count; i++)
		if (!site_may_have_called(&walker->frames[i + 1], &walker->frames[i]))
			return false;
	return true;
}

// A caller that links its frame too has left its FP beside the return address, further up the stack.
static bool is_credible_link(struct walker *walker, const struct walk_frame *frame, uint64_t fp,
			     unsigned word, struct walk_frame *caller)
{
	uint64_t link;

	return walk_read_caller(walker, fp + word, word, caller) &&
	       stack_copy_read(&walker->copy, fp, word, &link) &&
	       (!caller->step->from_fp || (link > fp && link - fp < STACK_COPY_MAX && link % word == 0)) &&
	       site_may_have_called(caller, frame);
}

// Where FP is if the function has used no more stack than its prologue takes.
static uint64_t lowest_frame_pointer(const struct walk_frame *frame, unsigned word)
{
	struct address_range function;
	struct site here = site_of(frame);

	if (!site_function(frame, &function) || site_is_in_fragment(frame))
		return frame->sp;
	return frame->sp +
	       excess(code_read_prologue(here.binary, function.start, here.address).frame_bytes, 2 * word);
}

// A link beyond the function's largest frame is an outer function's, and taking it would skip callers.
static bool may_be_own_link(const struct walk_frame *frame, uint64_t fp)
{
	struct address_range function;

	return !site_function(frame, &function) || site_is_in_fragment(frame) ||
	       fp - frame->sp < tables_largest_frame_bytes(frame->mapping->binary, function);
}

// The end of what was copied above the address, holes included.
static uint64_t end_of_copy(const struct stack_copy *copy, uint64_t address)
{
	uint64_t end = address;

	for (const struct stack_piece *piece = copy->pieces; piece < copy->pieces + copy->piece_count;
	     piece++)
		if (piece->address + piece->size - address <= STACK_COPY_MAX)
			end = MAX(end, piece->address + piece->size);
	return end;
}

// Frames whose calls disagree count as a walk that found no rule.
static enum walk_end finish_trial(struct walker *walker, uint32_t count, const struct registers *registers)
{
	enum walk_end end = walk_on(walker, *registers);

	return calls_agree(walker, count) ? end : WALK_NO_RULE;
}

static enum walk_end try_link(struct walker *walker, uint32_t count, struct registers registers, uint64_t fp)
{
	walker->count = count;
	register_set(&registers, REGISTER_FP, fp);
	return finish_trial(walker, count, &registers);
}

// What a function called before its alloca, lazy binding above all, leaves old frames inside that space.
// They lead back to the same function, with a frame that has not grown yet.
static bool leads_back_to(const struct walker *walker, const struct walk_frame *frame, unsigned word)
{
	struct address_range function, other;

	if (!site_function(frame, &function))
		return false;
	for (const struct walk_frame *outer = frame + 1; outer + 1 < walker->frames + walker->count; outer++)
		if (outer->mapping == frame->mapping && site_function(outer, &other) &&
		    other.start == function.start)
			return lowest_frame_pointer(outer, word) + 2 * word == outer[1].sp;
	return false;
}

// Whether a link whose call names the function lies inside an outer frame of the walk that has been guessed.
static bool has_outer_rival(struct walker *walker, const struct walk_frame *frame, bool guess_is_lowest,
			    unsigned word)
{
	uint64_t limit = end_of_copy(&walker->copy, frame->sp);
	struct address_range function;
	struct walk_frame caller;

	if (!site_function(frame, &function) || site_is_in_fragment(frame))
		return false;
	uint64_t largest = tables_largest_frame_bytes(frame->mapping->binary, function);

	// The place that the prologue gives is in doubt only where the frame can grow without bound.
	if (guess_is_lowest && largest != UINT64_MAX)
		return false;
	limit = frame->sp + MIN(limit - frame->sp, largest);
	for (const struct walk_frame *outer = frame + 2; outer + 1 < walker->frames + walker->count; outer++)
		for (uint64_t fp = MAX(outer->sp, frame->sp);
		     fp + 2 * word < outer[1].sp && fp < limit && walker->slots_left; fp += word)
			if (is_credible_link(walker, frame, fp, word, &caller) &&
			    site_calls_function(&caller, frame))
				return true;
	return false;
}

static enum walk_end give_up(struct walker *walker, uint32_t count)
{
	walker->count = count;
	return walker->copy_is_cut ? WALK_SHORT_COPY : WALK_NO_RULE;
}

// Space from alloca is full of old frames. So a link is taken at once only where its call names this
// function. Any other must have no such rival inside what it takes for the caller's frame. With one further
// out, either may be the old one, and the stack is cut.
enum walk_end recover_frame_pointer(struct walker *walker, const struct registers *registers)
{
	unsigned word = word_bytes(registers->is_32_bit);
	uint32_t count = walker->count;
	const struct walk_frame *frame = walk_last_frame(walker);
	uint64_t lowest = lowest_frame_pointer(frame, word), limit = end_of_copy(&walker->copy, frame->sp);
	uint64_t guess = 0, last_tried = 0;
	bool may_guess = true;
	struct walk_frame caller;

	for (uint64_t fp = lowest; fp < limit && walker->trials_left && walker->slots_left; fp += word) {
		if (!is_credible_link(walker, frame, fp, word, &caller))
			continue;
		bool is_named = site_calls_function(&caller, frame);

		if (!is_named && !may_guess)
			continue;
		if (fp != lowest && !may_be_own_link(frame, fp))
			break;
		walker->trials_left--;
		enum walk_end end = try_link(walker, count, *registers, last_tried = fp);

		if (is_named && (end == WALK_ROOT || (fp == lowest && end != WALK_NO_RULE)))
			return end;
		if (end == WALK_ROOT && (fp == lowest || !leads_back_to(walker, frame, word))) {
			guess = fp;
			limit = walker->count > count + 1
					? MIN(limit, walker->frames[count + 1].sp - 2 * word)
					: 0;
		}
		// A walk that ends for want of tables or of bytes may have been the true one.
		may_guess &= !guess && fp != lowest && frame->step->kind != STEP_UNKNOWN &&
			     (end == WALK_ROOT ||
			      (end == WALK_NO_RULE && walk_last_frame(walker)->step->is_from_table));
	}
	// A search that has spent its budget may have missed the rival.
	if (guess && (guess == last_tried || try_link(walker, count, *registers, guess) == WALK_ROOT) &&
	    !has_outer_rival(walker, frame, guess == lowest, word) && walker->trials_left &&
	    walker->slots_left)
		return WALK_ROOT;
	return give_up(walker, count);
}

// GCC copies the return address to just below where it realigns the stack.
static bool is_copy(struct walker *walker, uint64_t slot, unsigned word, uint64_t return_address)
{
	uint64_t value;

	for (uint64_t above = slot + word; above <= slot + ALIGNMENT_BYTES_MAX; above += word)
		if (stack_copy_read(&walker->copy, above, word, &value) && value == return_address)
			return true;
	return false;
}

enum walk_end recover_cfa(struct walker *walker, const struct registers *registers)
{
	unsigned word = word_bytes(registers->is_32_bit);
	uint32_t count = walker->count;
	const struct walk_frame *frame = walk_last_frame(walker);
	struct rules rules = *frame->step->rules;

	for (int64_t size = word; size <= REALIGNED_FRAME_BYTES && walker->trials_left; size += word) {
		struct walk_frame caller;
		struct registers found;
		uint64_t slot = frame->sp + (uint64_t)size - word;

		if (!walk_read_caller(walker, slot, word, &caller) ||
		    site_call_reaches(&caller, frame) != REACH_SURELY ||
		    is_copy(walker, slot, word, caller.ip))
			continue;
		rules.cfa = (struct place){.kind = PLACE_REGISTER, .base = REGISTER_SP, .offset = size};
		walker->count = count;
		walker->trials_left--;
		if (rules_apply(&rules, registers, &walker->copy, &found) &&
		    walk_enter(walker, &found, true) && finish_trial(walker, count, &found) == WALK_ROOT)
			return WALK_ROOT;
	}
	return give_up(walker, count);
}
