// Searches the stack for return addresses. Stale ones lie everywhere, so each is checked against the code.
#include "unwind/search.h"

#include "unwind/arch/code.h"
#include "unwind/site.h"

enum {
	SEARCHED_FRAME_BYTES = 1024,
	// How far into a function without a table entry an address can be and still count as part of it.
	UNLISTED_FUNCTION_BYTES = 4096,
};

static struct rules rules_for_prologue(struct prologue prologue, bool is_32_bit)
{
	struct rules rules = rules_for_frame(REGISTER_SP, (int64_t)prologue.frame_bytes, is_32_bit);

	if (prologue.saves_frame_pointer)
		rules.registers[REGISTER_FP] = place_at(prologue.frame_pointer_offset);
	rules_forget_others(&rules);
	return rules;
}

// Accepts a return address that calls a function whose frame is of just that size. Or else the first one,
// where it is at the top of a leaf's stack or belongs to the root.
static bool search_upwards(struct walker *walker, const struct registers *registers, struct site here,
			   struct rules *rules)
{
	const struct walk_frame *frame = walk_last_frame(walker);
	unsigned word = word_bytes(registers->is_32_bit);
	bool is_first = true;

	for (uint64_t size = word; size <= SEARCHED_FRAME_BYTES; size += word) {
		struct walk_frame caller;
		bool tops_leaf = size == word && !frame->is_caller;

		if (!walk_read_caller(walker, frame->sp + size - word, word, &caller) ||
		    (!caller.mapping->binary && !tops_leaf))
			continue;
		struct site callee = site_called_by(&caller);
		struct prologue prologue = {0};

		if (callee.binary == here.binary && here.address - callee.address < UNLISTED_FUNCTION_BYTES)
			prologue = code_read_prologue(here.binary, callee.address, here.address);
		if (prologue.frame_bytes != size && is_first &&
		    (caller.step->kind == STEP_ROOT || (tops_leaf && site_may_have_called(&caller, frame))))
			prologue = (struct prologue){.frame_bytes = size};
		if (prologue.frame_bytes == size) {
			*rules = rules_for_prologue(prologue, registers->is_32_bit);
			return true;
		}
		is_first = false;
	}
	return false;
}

bool search_caller_by_code(struct walker *walker, const struct registers *registers, struct rules *rules)
{
	const struct walk_frame *frame = walk_last_frame(walker);
	struct site here = site_of(frame);

	if (!here.binary || !binary_load(here.binary))
		return false;
	// In an epilogue, SP says all even though the rules still count from FP.
	if (frame->step->from_fp)
		return !frame->is_caller && !register_is_known(registers, REGISTER_FP) &&
		       code_follow_to_return(here.binary, here.address, false, rules) &&
		       rules->cfa.base == REGISTER_SP;
	// Hand-written tables often miss a push.
	if (frame->step->is_from_table)
		return !(frame->step->rules->flags & RULE_INTERRUPTS) &&
		       code_follow_to_return(here.binary, here.address, frame->is_caller, rules);
	return search_upwards(walker, registers, here, rules);
}

// FP is still the caller's, and the return address lies just below the caller's frame.
bool search_system_stack_caller(struct walker *walker, const struct registers *registers, struct rules *rules)
{
	const struct walk_frame *frame = walk_last_frame(walker);
	uint64_t fp = registers->value[REGISTER_FP];
	struct walk_frame caller;

	for (int64_t below = 0; below <= SEARCHED_FRAME_BYTES && register_is_known(registers, REGISTER_FP);
	     below += sizeof(fp)) {
		if (!walk_read_caller(walker, fp - (uint64_t)below - sizeof(fp), sizeof(fp), &caller) ||
		    caller.step->kind != STEP_SIMPLE ||
		    caller.step->cfa_offset != below + 2 * (int64_t)sizeof(fp) ||
		    !site_calls_function(&caller, frame))
			continue;
		*rules = rules_for_frame(REGISTER_FP, -below, false);
		rules->flags = RULE_SWITCHES_STACK;
		return true;
	}
	*rules = rules_for_frame(REGISTER_SP, sizeof(fp), false);
	return walk_read_caller(walker, frame->sp, sizeof(fp), &caller) &&
	       site_calls_function(&caller, frame);
}

bool search_finds_frame_linked(struct walker *walker, const struct registers *registers)
{
	const struct walk_frame *frame = walk_last_frame(walker);
	uint64_t fp = registers->value[REGISTER_FP];
	unsigned word = word_bytes(registers->is_32_bit);
	struct walk_frame caller;

	if (!register_is_known(registers, REGISTER_FP) || fp - frame->sp > STACK_COPY_MAX)
		return false;
	for (uint64_t slot = frame->sp; slot < fp; slot += word)
		if (walk_read_caller(walker, slot, word, &caller) && caller.mapping->binary)
			return false;
	return walker->slots_left;
}
