// Searches the stack for return addresses. Stale ones lie everywhere, so each is checked against the code.
#include "unwind/stack_scan.h"

#include "unwind/apply_rules.h"
#include "unwind/arch/arm64/system_stack.h"
#include "unwind/arch/code_reader.h"
#include "unwind/call_site.h"

enum {
	// Enough for start-up code and small assembly. Each further word is another chance of a stale return
	// address.
	SEARCHED_FRAME_BYTES = 1024,
	// How far from a call's target an address still counts as in that function. Nothing gives the size of
	// a function without a table or symbol, and such functions are small.
	UNLISTED_FUNCTION_BYTES = 4096,
};

static struct rules rules_for_prologue(struct prologue prologue, enum architecture architecture)
{
	struct rules rules = rules_for_frame(REGISTER_SP, (int64_t)prologue.frame_bytes, architecture);

	if (prologue.saves_frame_pointer)
		rules.registers[REGISTER_FP] = register_rule_at(prologue.frame_pointer_offset);
	rules_forget_others(&rules);
	return rules;
}

// Searches up from SP for the return address. A candidate is accepted if its call names a function whose
// prologue makes a frame of exactly that size. The first candidate is also accepted without this proof if it
// is on top of a leaf's stack, or returns into a root such as _start.
static bool search_upwards(struct walker *walker, const struct registers *registers, struct site here,
			   struct rules *rules)
{
	const struct walk_frame *frame = walk_last_frame(walker);
	unsigned word = word_bytes(registers->architecture);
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
			prologue = code_reader_of(here.binary)
					   ->read_prologue(here.binary, callee.address, here.address);
		if (prologue.frame_bytes != size && is_first &&
		    (caller.cached_rule->kind == CACHED_RULE_ROOT ||
		     (tops_leaf && site_may_have_called(&caller, frame))))
			prologue = (struct prologue){.frame_bytes = size};
		if (prologue.frame_bytes == size) {
			*rules = rules_for_prologue(prologue, registers->architecture);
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
	if (frame->cached_rule->from_fp)
		return !frame->is_caller && !register_is_known(registers, REGISTER_FP) &&
		       code_reader_of(here.binary)
			       ->follow_to_return(here.binary, here.address, false, rules) &&
		       rules->cfa.base == REGISTER_SP;
	// Hand-written tables often miss a push.
	if (frame->cached_rule->is_from_table)
		return !(frame->cached_rule->rules->flags & RULE_INTERRUPTS) &&
		       code_reader_of(here.binary)
			       ->follow_to_return(here.binary, here.address, frame->is_caller, rules);
	// Where calls push nothing, the place of a return address says nothing of the frame's size.
	return !has_link_register(registers->architecture) && search_upwards(walker, registers, here, rules);
}

// A function without a frame has left FP as its caller set it, even if it has moved SP to another stack. Its
// return address lies just below the caller's frame, so search down from FP for one that fits that frame's
// size.
bool search_system_stack_caller(struct walker *walker, const struct registers *registers, struct rules *rules)
{
	const struct walk_frame *frame = walk_last_frame(walker);
	uint64_t fp = registers->value[REGISTER_FP];
	struct walk_frame caller;

	if (has_link_register(registers->architecture))
		return arm64_system_stack_caller(walker, rules);
	for (int64_t below = 0; below <= SEARCHED_FRAME_BYTES && register_is_known(registers, REGISTER_FP);
	     below += sizeof(fp)) {
		if (!walk_read_caller(walker, fp - (uint64_t)below - sizeof(fp), sizeof(fp), &caller) ||
		    caller.cached_rule->kind != CACHED_RULE_SIMPLE ||
		    caller.cached_rule->cfa_words * (int64_t)sizeof(fp) != below + 2 * (int64_t)sizeof(fp) ||
		    !site_calls_function(&caller, frame))
			continue;
		*rules = rules_for_frame(REGISTER_FP, -below, registers->architecture);
		rules->flags = RULE_SWITCHES_STACK;
		return true;
	}
	*rules = rules_for_frame(REGISTER_SP, sizeof(fp), registers->architecture);
	return walk_read_caller(walker, frame->sp, sizeof(fp), &caller) &&
	       site_calls_function(&caller, frame);
}

bool search_finds_frame_linked(struct walker *walker, const struct registers *registers)
{
	const struct walk_frame *frame = walk_last_frame(walker);
	uint64_t fp = registers->value[REGISTER_FP];
	unsigned word = word_bytes(registers->architecture);
	struct walk_frame caller;

	if (!register_is_known(registers, REGISTER_FP) || fp - frame->sp > STACK_COPY_MAX)
		return false;
	// A leaf that keeps its return address in the link register would have its caller skipped.
	if (has_link_register(registers->architecture) && !frame->is_caller)
		return false;
	for (uint64_t slot = frame->sp; slot < fp; slot += word)
		if (walk_read_caller(walker, slot, word, &caller) && caller.mapping->binary)
			return false;
	return walker->slots_left;
}

// The frame holds libgcc's `struct _Unwind_Context` for itself, in which the first return address follows the
// CFA.
bool search_thrower(struct walker *walker, const struct registers *registers, struct rules *rules)
{
	const struct walk_frame *frame = walk_last_frame(walker);
	unsigned word = word_bytes(registers->architecture);
	uint64_t return_address = 0, value;
	struct registers above;
	struct walk_frame caller;

	if (!rules_apply(frame->cached_rule->rules, registers, &walker->copy, &above))
		return false;
	uint64_t cfa = above.value[REGISTER_SP];

	*rules = rules_for_frame(REGISTER_SP, (int64_t)(cfa - frame->sp), registers->architecture);
	rules_forget_others(rules);
	rules->registers[REGISTER_FP].kind = REGISTER_RULE_UNDEFINED;
	for (uint64_t slot = frame->sp;
	     slot + 2 * word < cfa && stack_copy_read(&walker->copy, slot, word, &value); slot += word) {
		if (value != cfa || !walk_read_caller(walker, slot + word, word, &caller))
			continue;
		if (return_address && return_address != caller.ip)
			return false; // One of them is left from an earlier throw.
		return_address = caller.ip;
		rules->registers[REGISTER_IP] = register_rule_at((int64_t)(slot + word - cfa));
	}
	return return_address;
}
