// Guesses a lost register from the stack, and tests each guess by a trial walk to the root. A link, or frame
// record, is the pair of words that a frame pointer points at: the caller's FP, then the return address.
#include "unwind/recover_register.h"

#include "base/number.h"
#include "unwind/apply_rules.h"
#include "unwind/arch/code_reader.h"
#include "unwind/call_site.h"

enum {
	// How far to search for a return address. The dynamic linker's resolver, which saves all vector
	// registers in a realigned frame, needs about 2,700 bytes with AVX-512.
	REALIGNED_FRAME_BYTES = 8192,
	ALIGNMENT_BYTES_MAX = 256, // Four times the 64 bytes that AVX-512 needs.
};

static bool calls_agree(const struct walker *walker, uint32_t first)
{
	for (uint32_t i = first; i + 1 < walker->count; i++)
		if (!site_may_have_called(&walker->frames[i + 1], &walker->frames[i]))
			return false;
	return true;
}

// Whether the two words at `fp` could be this frame's link. The return address must follow a call that can
// lead here. If that caller uses FP too, the saved FP must point further up the stack.
static bool is_credible_link(struct walker *walker, const struct walk_frame *frame, uint64_t fp,
			     unsigned word, struct walk_frame *caller)
{
	uint64_t link;

	return walk_read_caller(walker, fp + word, word, caller) &&
	       stack_copy_read(&walker->copy, fp, word, &link) &&
	       (!caller->cached_rule->from_fp ||
		(link > fp && link - fp < STACK_COPY_MAX && link % word == 0)) &&
	       site_may_have_called(caller, frame);
}

// From a frame's link up to its CFA. On x86 the link is the top of the frame.
static uint64_t record_depth(const struct cached_rule *cached_rule, unsigned word)
{
	const struct rules *rules = cached_rule->rules;

	return rules && has_link_register(rules->architecture) && rules_save_record(rules)
		       ? -(uint64_t)rules->registers[REGISTER_FP].offset
		       : 2 * (uint64_t)word;
}

// Where FP is if the function has used no more stack than its prologue takes.
static uint64_t lowest_frame_pointer(const struct walk_frame *frame)
{
	struct address_range function;
	struct site here = site_of(frame);

	if (!site_function(frame, &function) || site_is_in_fragment(frame))
		return frame->sp;
	struct prologue prologue =
		code_reader_of(here.binary)->read_prologue(here.binary, function.start, here.address);

	return frame->sp + saturating_sub(prologue.frame_bytes, (uint64_t)-prologue.record_offset);
}

// Whether the function's frame can be large enough to reach `fp`. A link further up belongs to an outer
// function, and taking it would skip the callers between.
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

enum walk_end finish_trial(struct walker *walker, uint32_t count, const struct registers *registers,
			   trial_walk walk_on)
{
	enum walk_end end = walk_on(walker, registers);

	return calls_agree(walker, count) && end != WALK_LOST_REGISTER ? end : WALK_NO_RULE;
}

static enum walk_end try_link(struct walker *walker, uint32_t count, struct registers registers, uint64_t fp,
			      trial_walk walk_on)
{
	const struct cached_rule *cached_rule = walker->frames[count - 1].cached_rule;

	walker->count = count;
	// FP need not point at the link itself: in libffi's calls, the table puts it two words lower.
	if (cached_rule->from_fp)
		fp += record_depth(cached_rule, word_bytes(registers.architecture)) -
		      (uint64_t)cached_rule->rules->cfa.offset;
	register_set(&registers, REGISTER_FP, fp);
	return finish_trial(walker, count, &registers, walk_on);
}

// Whether the trial walk comes back to the same function, in a frame of its smallest size. The trial then
// followed old frames: those of calls that the function made before its alloca, which still lie in that
// space.
static bool leads_back_to(const struct walker *walker, const struct walk_frame *frame, unsigned word)
{
	struct address_range function, other;

	if (!site_function(frame, &function))
		return false;
	for (const struct walk_frame *outer = frame + 1; outer + 1 < walker->frames + walker->count; outer++)
		if (outer->mapping == frame->mapping && site_function(outer, &other) &&
		    other.start == function.start)
			return lowest_frame_pointer(outer) + record_depth(outer->cached_rule, word) ==
			       outer[1].sp;
	return false;
}

// Whether the guessed walk passes over a better candidate: a link whose call instruction names this very
// function.
static bool has_outer_rival(struct walker *walker, const struct walk_frame *frame, bool guess_is_lowest,
			    unsigned word)
{
	uint64_t limit = end_of_copy(&walker->copy, frame->sp);
	struct address_range function;
	struct walk_frame caller;

	if (!site_function(frame, &function) || site_is_in_fragment(frame))
		return false;
	uint64_t largest = tables_largest_frame_bytes(frame->mapping->binary, function);

	// A link just where the prologue puts it is right, unless the frame can grow without bound.
	if (guess_is_lowest && largest != UINT64_MAX)
		return false;
	// The rival may be the very link that the guess takes for another function's.
	for (const struct walk_frame *outer = frame + 1; outer + 1 < walker->frames + walker->count; outer++)
		if (outer[1].sp - frame->sp <= largest && site_calls_function(outer + 1, frame) &&
		    !site_calls_function(outer + 1, outer))
			return true;
	limit = frame->sp + MIN(limit - frame->sp, largest);
	for (const struct walk_frame *outer = frame + 2; outer + 1 < walker->frames + walker->count; outer++)
		for (uint64_t fp = MAX(outer->sp, frame->sp);
		     fp + 2 * word < outer[1].sp && fp < limit && walker->slots_left; fp += word)
			if (is_credible_link(walker, frame, fp, word, &caller) &&
			    site_calls_function(&caller, frame))
				return true;
	return false;
}

enum walk_end give_up(struct walker *walker, uint32_t count)
{
	walker->count = count;
	if (walker->stack->copy_is_cut)
		return WALK_SHORT_COPY;
	return walk_last_frame(walker)->cached_rule->is_from_table ? WALK_LOST_REGISTER : WALK_NO_RULE;
}

// Space from alloca is full of old frames, so the first credible link may be a stale one. A link is taken at
// once if its call instruction names this function. One after an indirect call is only a guess, and a link
// that names the function replaces it if it lies within the guessed caller's frame. If such a link lies
// further out, either could be the stale one, and the stack is cut.
enum walk_end recover_frame_pointer(struct walker *walker, const struct registers *registers,
				    trial_walk walk_on)
{
	unsigned word = word_bytes(registers->architecture);
	uint32_t count = walker->count;
	const struct walk_frame *frame = walk_last_frame(walker);
	uint64_t lowest = lowest_frame_pointer(frame), limit = end_of_copy(&walker->copy, frame->sp);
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
		enum walk_end end = try_link(walker, count, *registers, last_tried = fp, walk_on);

		if (is_named && (end == WALK_ROOT || (fp == lowest && end != WALK_NO_RULE)))
			return end;
		if (end == WALK_ROOT && (fp == lowest || !leads_back_to(walker, frame, word))) {
			guess = fp;
			limit = walker->count > count + 1
					? MIN(limit, walker->frames[count + 1].sp - 2 * word)
					: 0;
		}
		// Guess no further after a trial that ran out of tables or bytes: that link may have been the
		// true one.
		may_guess &= !guess && fp != lowest && frame->cached_rule->kind != CACHED_RULE_UNKNOWN &&
			     (end == WALK_ROOT ||
			      (end == WALK_NO_RULE && walk_last_frame(walker)->cached_rule->is_from_table));
	}
	// A search that has spent its budget may have missed the rival.
	if (guess &&
	    (guess == last_tried || try_link(walker, count, *registers, guess, walk_on) == WALK_ROOT) &&
	    !has_outer_rival(walker, frame, guess == lowest, word) && walker->trials_left &&
	    walker->slots_left)
		return WALK_ROOT;
	return give_up(walker, count);
}

// Whether the slot holds only a copy of the return address. GCC pushes one after it realigns the stack.
static bool is_copy(struct walker *walker, uint64_t slot, unsigned word, uint64_t return_address)
{
	uint64_t value;

	for (uint64_t above = slot + word; above <= slot + ALIGNMENT_BYTES_MAX; above += word)
		if (stack_copy_read(&walker->copy, above, word, &value) && value == return_address)
			return true;
	return false;
}

enum walk_end recover_cfa(struct walker *walker, const struct registers *registers, trial_walk walk_on)
{
	unsigned word = word_bytes(registers->architecture);
	uint32_t count = walker->count;
	const struct walk_frame *frame = walk_last_frame(walker);
	struct rules rules = *frame->cached_rule->rules;

	if (rules.registers[REGISTER_IP].kind != REGISTER_RULE_AT_OFFSET &&
	    has_link_register(rules.architecture))
		return give_up(walker, count);
	uint64_t depth = record_depth(frame->cached_rule, word) - word; // Of the return address.

	for (int64_t size = word; size <= REALIGNED_FRAME_BYTES && walker->trials_left; size += word) {
		struct walk_frame caller;
		struct registers found;
		uint64_t slot = frame->sp + (uint64_t)size - depth;

		if (!walk_read_caller(walker, slot, word, &caller) ||
		    site_call_reaches(&caller, frame) != REACH_SURELY ||
		    is_copy(walker, slot, word, caller.ip))
			continue;
		rules.cfa = (struct register_rule){
			.kind = REGISTER_RULE_IS_REGISTER, .base = REGISTER_SP, .offset = size};
		walker->count = count;
		walker->trials_left--;
		if (rules_apply(&rules, registers, &walker->copy, &found) &&
		    walk_enter(walker, &found, true) &&
		    finish_trial(walker, count, &found, walk_on) == WALK_ROOT)
			return WALK_ROOT;
	}
	return give_up(walker, count);
}
