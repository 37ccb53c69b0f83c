// Searches the stack for return addresses. Stale ones lie everywhere, so each is checked against the code.
#include "unwind/search.h"

#include "base/number.h"
#include "unwind/arch/code.h"

enum {
	SEARCHED_FRAME_BYTES = 1024,
	// How far into a function without a table entry an address can be and still count as part of it.
	UNLISTED_FUNCTION_BYTES = 4096,
};

// Where a frame's IP is in its binary.
struct site {
	struct binary *binary; // NULL in JIT code or a missing binary.
	uint64_t address;
};

static struct site site_of(const struct walk_frame *frame)
{
	struct site site = {frame->mapping->binary, 0};
	uint64_t inside = mapping_file_offset(frame->mapping, frame->ip) - frame->is_caller;

	if (!site.binary || frame->step->kind >= STEP_NO_BINARY ||
	    !binary_offset_to_address(site.binary, inside, &site.address))
		return (struct site){0};
	site.address += frame->is_caller;
	return site;
}

// The function that a caller's call names; no binary where it is indirect or unknown.
static struct site called_by(const struct walk_frame *caller)
{
	struct site site = site_of(caller);
	uint64_t target;

	if (!site.binary || caller->step->is_not_called ||
	    !code_follows_call(site.binary, site.address, &target) || !target)
		return (struct site){0};
	return (struct site){site.binary, target};
}

static bool function_of(const struct walk_frame *frame, struct address_range *function)
{
	struct site site = site_of(frame);

	return site.binary && unwind_function_range(site.binary, site.address - frame->is_caller,
	                                            &function->start, &function->end);
}

static bool read_return_site(struct walker *walker, uint64_t slot, unsigned word, struct walk_frame *caller)
{
	uint64_t value;

	return stack_copy_read(&walker->copy, slot, word, &value) && walk_locate(walker, value, true, caller);
}

static const struct walk_frame *last_frame(const struct walker *walker)
{
	return &walker->frames[walker->count - 1];
}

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
	const struct walk_frame *frame = last_frame(walker);
	unsigned word = word_bytes(registers->is_32_bit);
	bool is_first = true;

	for (uint64_t size = word; size <= SEARCHED_FRAME_BYTES; size += word) {
		struct walk_frame caller;

		if (!read_return_site(walker, frame->sp + size - word, word, &caller) ||
		    !caller.mapping->binary)
			continue;
		struct site callee = called_by(&caller);
		struct prologue prologue = {.frame_bytes = size};
		bool is_near = callee.binary == here.binary &&
		               here.address - callee.address < UNLISTED_FUNCTION_BYTES;
		struct prologue declared =
		        is_near ? code_read_prologue(here.binary, callee.address, here.address)
		                : (struct prologue){0};

		if (declared.frame_bytes == size) {
			prologue = declared;
		} else if (!is_first || !(caller.step->kind == STEP_ROOT ||
		                          (size == word && !frame->is_caller && !callee.binary))) {
			is_first = false;
			continue;
		}
		*rules = rules_for_prologue(prologue, registers->is_32_bit);
		return true;
	}
	return false;
}

bool search_caller_by_code(struct walker *walker, const struct registers *registers, struct rules *rules)
{
	const struct walk_frame *frame = last_frame(walker);
	struct site here = site_of(frame);

	if (!here.binary || frame->step->from_fp || !binary_load(here.binary))
		return false;
	// Hand-written tables often miss a push.
	if (frame->step->is_from_table)
		return !(frame->step->rules->flags & RULE_INTERRUPTS) &&
		       code_follow_to_return(here.binary, here.address, frame->is_caller, rules);
	return search_upwards(walker, registers, here, rules);
}

static bool calls_function(const struct walk_frame *caller, const struct walk_frame *frame)
{
	struct site callee = called_by(caller);
	struct address_range function;

	return callee.binary == frame->mapping->binary && function_of(frame, &function) &&
	       callee.address == function.start;
}

// FP is still the caller's, and the return address lies just below the caller's frame.
bool search_system_stack_caller(struct walker *walker, const struct registers *registers, struct rules *rules)
{
	const struct walk_frame *frame = last_frame(walker);
	uint64_t fp = registers->value[REGISTER_FP];
	struct walk_frame caller;

	for (int64_t below = 0; below <= SEARCHED_FRAME_BYTES && register_is_known(registers, REGISTER_FP);
	     below += sizeof(fp)) {
		if (!read_return_site(walker, fp - (uint64_t)below - sizeof(fp), sizeof(fp), &caller) ||
		    caller.step->kind != STEP_SIMPLE ||
		    caller.step->cfa_offset != below + 2 * (int64_t)sizeof(fp) ||
		    !calls_function(&caller, frame))
			continue;
		*rules = rules_for_frame(REGISTER_FP, -below, false);
		rules->flags = RULE_SWITCHES_STACK;
		return true;
	}
	*rules = rules_for_frame(REGISTER_SP, sizeof(fp), false);
	return read_return_site(walker, frame->sp, sizeof(fp), &caller) && calls_function(&caller, frame);
}

// False only where the caller's call provably leads somewhere else.
static bool may_have_called(const struct walk_frame *caller, const struct walk_frame *frame)
{
	struct site callee = caller->is_caller ? called_by(caller) : (struct site){0};
	struct address_range function;

	if (!callee.binary ||
	    !unwind_function_range(callee.binary, callee.address, &function.start, &function.end))
		return true;
	struct site here = site_of(frame);
	uint64_t inside = here.address - frame->is_caller;

	return (here.binary == callee.binary && function.start <= inside && inside < function.end) ||
	       code_may_jump_out(callee.binary, function);
}

static bool calls_agree(const struct walker *walker, uint32_t first)
{
	for (uint32_t i = first; i + 1 < walker->count; i++)
		if (!may_have_called(&walker->frames[i + 1], &walker->frames[i]))
			return false;
	return true;
}

// A caller that links its frame too has left its FP beside the return address, further up the stack.
static bool is_credible_link(struct walker *walker, uint64_t fp, unsigned word)
{
	struct walk_frame caller;
	uint64_t link;

	return read_return_site(walker, fp + word, word, &caller) &&
	       stack_copy_read(&walker->copy, fp, word, &link) &&
	       (!caller.step->from_fp || (link > fp && link - fp < STACK_COPY_MAX && link % word == 0)) &&
	       may_have_called(&caller, last_frame(walker));
}

// Where FP is if the function has used no more stack than its prologue takes.
static uint64_t lowest_frame_pointer(const struct walk_frame *frame, unsigned word)
{
	struct address_range function;
	struct site here = site_of(frame);

	if (!function_of(frame, &function))
		return frame->sp;
	return frame->sp +
	       excess(code_read_prologue(here.binary, function.start, here.address).frame_bytes, 2 * word);
}

enum walk_end search_frame_pointer(struct walker *walker, const struct registers *registers)
{
	unsigned word = word_bytes(registers->is_32_bit);
	uint32_t count = walker->count;
	uint64_t lowest = lowest_frame_pointer(last_frame(walker), word), value;
	struct registers guess = *registers;

	for (uint64_t fp = lowest; fp - lowest < STACK_COPY_MAX && walker->trials_left; fp += word) {
		if (!stack_copy_read(&walker->copy, fp, word, &value) && fp - lowest > SEARCHED_FRAME_BYTES &&
		    walker->copy.piece_count < 2)
			break;
		if (!is_credible_link(walker, fp, word))
			continue;
		walker->trials_left--;
		register_set(&guess, REGISTER_FP, fp);
		enum walk_end end = walk_on(walker, guess);
		bool is_certain = fp == lowest && walker->count > count &&
		                  calls_function(&walker->frames[count], &walker->frames[count - 1]);

		if ((end == WALK_ROOT || (is_certain && end != WALK_NO_RULE)) && calls_agree(walker, count))
			return end;
		walker->count = count;
	}
	return walker->copy_is_cut ? WALK_SHORT_COPY : WALK_NO_RULE;
}
