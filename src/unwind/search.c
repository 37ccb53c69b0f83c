// Searches the stack for return addresses. Stale ones lie everywhere, so each is checked against the code.
#include "unwind/search.h"

#include "base/number.h"
#include "unwind/apply.h"
#include "unwind/arch/code.h"

enum {
	SEARCHED_FRAME_BYTES = 1024,
	REALIGNED_FRAME_BYTES = 8192,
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

uint64_t search_called_function(const struct walk_frame *caller)
{
	struct site callee = called_by(caller);

	return callee.binary ? caller->ip - site_of(caller).address + callee.address : 0;
}

static bool function_of(const struct walk_frame *frame, struct address_range *function)
{
	struct site site = site_of(frame);

	return site.binary && unwind_function_range(site.binary, site.address - frame->is_caller,
	                                            &function->start, &function->end);
}

// False only where the caller's call provably leads somewhere else, tail calls included.
static bool may_have_called(const struct walk_frame *caller, const struct walk_frame *frame)
{
	struct site callee = caller->is_caller ? called_by(caller) : (struct site){0}, here = site_of(frame);
	struct address_range goal = {0};

	if (!callee.binary)
		return true;
	if (here.binary == callee.binary && !function_of(frame, &goal))
		goal = (struct address_range){here.address, here.address + 1};
	return tables_may_reach(callee.binary, callee.address, goal);
}

static bool read_return_site(struct walker *walker, uint64_t slot, unsigned word, struct walk_frame *caller)
{
	uint64_t value;

	if (!walker->slots_left)
		return false;
	walker->slots_left--;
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
		bool tops_leaf = size == word && !frame->is_caller;

		if (!read_return_site(walker, frame->sp + size - word, word, &caller) ||
		    (!caller.mapping->binary && !tops_leaf))
			continue;
		struct site callee = called_by(&caller);
		struct prologue prologue = {0};

		if (callee.binary == here.binary && here.address - callee.address < UNLISTED_FUNCTION_BYTES)
			prologue = code_read_prologue(here.binary, callee.address, here.address);
		if (prologue.frame_bytes != size && is_first &&
		    (caller.step->kind == STEP_ROOT || (tops_leaf && may_have_called(&caller, frame))))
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
	const struct walk_frame *frame = last_frame(walker);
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

bool search_finds_frame_linked(struct walker *walker, const struct registers *registers)
{
	const struct walk_frame *frame = last_frame(walker);
	uint64_t fp = registers->value[REGISTER_FP];
	unsigned word = word_bytes(registers->is_32_bit);
	struct walk_frame caller;

	if (!register_is_known(registers, REGISTER_FP) || fp - frame->sp > STACK_COPY_MAX)
		return false;
	for (uint64_t slot = frame->sp; slot < fp; slot += word)
		if (read_return_site(walker, slot, word, &caller) && caller.mapping->binary)
			return false;
	return walker->slots_left;
}

static bool calls_agree(const struct walker *walker, uint32_t first)
{
	for (uint32_t i = first; i + 1 < walker->count; i++)
		if (!may_have_called(&walker->frames[i + 1], &walker->frames[i]))
			return false;
	return true;
}

// A caller that links its frame too has left its FP beside the return address, further up the stack.
static bool is_credible_link(struct walker *walker, const struct walk_frame *frame, uint64_t fp,
                             unsigned word, struct walk_frame *caller)
{
	uint64_t link;

	return read_return_site(walker, fp + word, word, caller) &&
	       stack_copy_read(&walker->copy, fp, word, &link) &&
	       (!caller->step->from_fp || (link > fp && link - fp < STACK_COPY_MAX && link % word == 0)) &&
	       may_have_called(caller, frame);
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

	if (!function_of(frame, &function))
		return false;
	for (const struct walk_frame *outer = frame + 1; outer + 1 < walker->frames + walker->count; outer++)
		if (outer->mapping == frame->mapping && function_of(outer, &other) &&
		    other.start == function.start)
			return lowest_frame_pointer(outer, word) + 2 * word == outer[1].sp;
	return false;
}

static enum walk_end give_up(struct walker *walker, uint32_t count)
{
	walker->count = count;
	return walker->copy_is_cut ? WALK_SHORT_COPY : WALK_NO_RULE;
}

// Space from alloca is full of old frames. So a link is taken at once only where its call names this
// function. Any other must have no such rival inside what it takes for the caller's frame.
enum walk_end search_frame_pointer(struct walker *walker, const struct registers *registers)
{
	unsigned word = word_bytes(registers->is_32_bit);
	uint32_t count = walker->count;
	const struct walk_frame *frame = last_frame(walker);
	uint64_t lowest = lowest_frame_pointer(frame, word), limit = end_of_copy(&walker->copy, frame->sp);
	uint64_t guess = 0, last_tried = 0;
	bool may_guess = true;
	struct walk_frame caller;

	for (uint64_t fp = lowest; fp < limit && walker->trials_left && walker->slots_left; fp += word) {
		if (!is_credible_link(walker, frame, fp, word, &caller))
			continue;
		bool is_named = calls_function(&caller, frame);

		if (!is_named && !may_guess)
			continue;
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
		              (end == WALK_NO_RULE && last_frame(walker)->step->is_from_table));
	}
	if (guess && (guess == last_tried || try_link(walker, count, *registers, guess) == WALK_ROOT))
		return WALK_ROOT;
	return give_up(walker, count);
}

enum walk_end search_cfa(struct walker *walker, const struct registers *registers)
{
	unsigned word = word_bytes(registers->is_32_bit);
	uint32_t count = walker->count;
	const struct walk_frame *frame = last_frame(walker);
	struct rules rules = *frame->step->rules;

	for (int64_t size = word; size <= REALIGNED_FRAME_BYTES && walker->trials_left; size += word) {
		struct walk_frame caller;
		struct registers found;

		if (!read_return_site(walker, frame->sp + (uint64_t)size - word, word, &caller) ||
		    !may_have_called(&caller, frame))
			continue;
		rules.cfa = (struct place){.kind = PLACE_REGISTER, .base = REGISTER_SP, .offset = size};
		walker->count = count;
		walker->trials_left--;
		if (rules_apply(&rules, registers, &walker->copy, &found) &&
		    walk_enter(walker, &found, true) && finish_trial(walker, count, &found) == WALK_ROOT)
			return called_by(&caller).binary == frame->mapping->binary ? WALK_ROOT
			                                                           : give_up(walker, count);
	}
	return give_up(walker, count);
}
