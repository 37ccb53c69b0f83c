// The walk: a fast loop over simple steps, and what to try at every other frame.
#include "unwind/walker.h"

#include "base/memory.h"
#include "base/number.h"
#include "unwind/apply.h"
#include "unwind/arch/landmarks.h"
#include "unwind/recover.h"
#include "unwind/search.h"

enum {
	TRIALS_MAX = 32,
	SEARCHED_SLOTS_MAX = STACK_COPY_MAX / 4,
	CACHE_LINE_BYTES = 64,
	PREFETCHED_BYTES = 2048,
	PREFETCHED_FRAMES = 64,
	// A frame further than this beyond the end of a cut copy is taken for a stray pointer.
	FRAME_BYTES_MAX = 8 << 20,
};

struct walker *walker_new(enum call_graph preference)
{
	struct walker *walker = NEW(struct walker);

	walker->preference = preference;
	walker->frame_pointer_rules[false] = rules_for_frame_pointer(false);
	walker->frame_pointer_rules[true] = rules_for_frame_pointer(true);
	walker->jit_step.is_return_site = true;
	step_set_rules(&walker->jit_step, &walker->frame_pointer_rules[false]);
	walker->unmapped_step.kind = STEP_NO_BINARY;
	return walker;
}

void walker_free(struct walker *walker)
{
	free(walker);
}

static bool change_mapping(struct walker *walker, uint64_t address)
{
	const struct mapping *mapping = address_space_find(walker->space, address);

	if (!mapping)
		return false;
	walker->mapping = mapping;
	walker->has_met_jit |= !mapping->binary;
	walker->steps = mapping->binary ? tables_of(mapping->binary, walker->preference) : NULL;
	return true;
}

static inline bool locate(struct walker *walker, uint64_t ip, bool is_caller, struct walk_frame *frame)
{
	uint64_t inside = ip - is_caller;

	if ((inside < walker->mapping->start || inside >= walker->mapping->end) &&
	    !change_mapping(walker, inside))
		return false;
	frame->ip = ip;
	frame->is_caller = is_caller;
	frame->mapping = walker->mapping;
	frame->step = walker->steps ? tables_step(walker->steps, mapping_file_offset(walker->mapping, ip),
						  is_caller)
				    : &walker->jit_step;
	return frame->step->is_return_site || !is_caller;
}

bool walk_locate(struct walker *walker, uint64_t ip, bool is_caller, struct walk_frame *frame)
{
	return locate(walker, ip, is_caller, frame);
}

bool walk_enter(struct walker *walker, const struct registers *registers, bool is_caller)
{
	struct walk_frame *frame = &walker->frames[walker->count];

	if (!locate(walker, registers->value[REGISTER_IP], is_caller, frame))
		return false;
	frame->sp = registers->value[REGISTER_SP];
	walker->count++;
	return true;
}

// Fills in the frame after `callee`.
static inline bool locate_caller(struct walker *walker, uint64_t ip, struct walk_frame *callee)
{
	const struct mapping *mapping = walker->mapping;

	if (mapping != callee->mapping || !walker->steps || ip <= mapping->start || ip > mapping->end)
		return locate(walker, ip, true, callee + 1);
	struct step *step = tables_caller_step(walker->steps, callee->step, mapping_file_offset(mapping, ip));

	callee[1] = (struct walk_frame){.ip = ip, .mapping = mapping, .step = step, .is_caller = true};
	return step->is_return_site;
}

// Follows only SP, FP and IP, and stops at the first frame that takes more.
static void run_simple_steps(struct walker *walker, uint64_t fp)
{
	struct walk_frame *frame = &walker->frames[walker->count - 1],
			  *last = &walker->frames[USER_DEPTH_MAX - 1];
	uint64_t sp = frame->sp, ip;

	while (frame->step->kind == STEP_SIMPLE && frame < last) {
		const struct step *step = frame->step;
		uint64_t cfa = (step->from_fp ? fp : sp) + (uint64_t)step->cfa_offset, caller_fp = fp;

		if (cfa <= sp || !stack_copy_read(&walker->copy, cfa - sizeof(ip), sizeof(ip), &ip) ||
		    (step->fp_offset && !stack_copy_read(&walker->copy, cfa + (uint64_t)step->fp_offset,
							 sizeof(fp), &caller_fp)) ||
		    !locate_caller(walker, ip, frame))
			break;
		frame++;
		frame->sp = sp = cfa;
		fp = caller_fp;
	}
	walker->count = (uint32_t)(frame - walker->frames) + 1;
}

// Brings the registers of frame `first` up to the last frame, from where the simple steps between saved them.
static void catch_up(struct walker *walker, uint32_t first, struct registers *registers)
{
	for (const struct walk_frame *frame = &walker->frames[first];
	     frame < &walker->frames[walker->count - 1]; frame++) {
		struct registers caller;

		if (rules_apply(frame->step->rules, registers, &walker->copy, &caller))
			*registers = caller;
	}
}

static bool try_rules(struct walker *walker, const struct rules *rules, struct registers *registers)
{
	uint64_t sp = registers->value[REGISTER_SP];
	struct registers caller;

	if (!rules_apply(rules, registers, &walker->copy, &caller))
		return false;
	// vfork holds its return address in a register, and nothing on the stack.
	bool advances =
		caller.value[REGISTER_SP] > sp ||
		(caller.value[REGISTER_SP] == sp && rules->registers[REGISTER_IP].kind == PLACE_REGISTER &&
		 !walker->frames[walker->count - 1].is_caller);

	if ((!advances && !(rules->flags & RULE_SWITCHES_STACK)) ||
	    !walk_enter(walker, &caller, !(rules->flags & RULE_INTERRUPTS)))
		return false;
	walker->has_left_stack |= (rules->flags & RULE_SWITCHES_STACK) != 0;
	*registers = caller;
	return true;
}

static bool is_just_past_copy(const struct walker *walker, uint64_t address)
{
	const struct stack_copy *copy = &walker->copy;
	bool is_past = false;

	for (const struct stack_piece *piece = copy->pieces; piece < copy->pieces + copy->piece_count;
	     piece++) {
		if (piece->address > address && piece->address - address < STACK_COPY_MAX)
			return false; // It is in a hole.
		is_past |= address - piece->address < piece->size + FRAME_BYTES_MAX;
	}
	return is_past;
}

static enum walk_end reason_for_stop(const struct walker *walker, const struct step *step)
{
	if (!walker->copy.has_failed)
		return WALK_NO_RULE;
	if (walker->copy_is_cut && is_just_past_copy(walker, walker->copy.failed_address))
		return WALK_SHORT_COPY;
	return step->is_from_table ? WALK_UNREADABLE : WALK_NO_RULE;
}

static bool needs_lost_frame_pointer(const struct step *step, const struct registers *registers)
{
	// A realigned frame's CFA is loaded through FP.
	return !register_is_known(registers, REGISTER_FP) &&
	       (step->from_fp || step->kind == STEP_UNKNOWN ||
		(step->rules && step->rules->cfa.kind != PLACE_REGISTER));
}

static bool has_lost_cfa(const struct walker *walker, const struct step *step,
			 const struct registers *registers)
{
	if (!step->rules || step->from_fp || (step->rules->flags & RULE_SWITCHES_STACK))
		return false;
	if (step->rules->cfa.kind == PLACE_REGISTER)
		return !register_is_known(registers, step->rules->cfa.base);
	return walker->copy.has_failed &&
	       registers->value[REGISTER_SP] - walker->copy.failed_address <= RED_ZONE_BYTES;
}

// What is left to try where the step's own rules led nowhere. True if that found the caller.
static bool try_without_rules(struct walker *walker, struct registers *registers)
{
	const struct walk_frame *frame = &walker->frames[walker->count - 1];
	struct rules rules;

	if (frame->step->kind == STEP_SYSTEM_STACK)
		return search_system_stack_caller(walker, registers, &rules) &&
		       try_rules(walker, &rules, registers);
	if (search_caller_by_code(walker, registers, &rules) && try_rules(walker, &rules, registers))
		return true;
	if (frame->step->is_from_table || frame->step->from_fp ||
	    !search_finds_frame_linked(walker, registers))
		return false;
	return try_rules(walker, &walker->frame_pointer_rules[registers->is_32_bit], registers);
}

static bool ends_here(const struct walker *walker, enum walk_end *end)
{
	switch (walker->frames[walker->count - 1].step->kind) {
	case STEP_ROOT:
		*end = WALK_ROOT;
		return true;
	case STEP_NO_BINARY:
		*end = WALK_NO_BINARY;
		return true;
	case STEP_UNSUPPORTED:
		*end = WALK_UNSUPPORTED;
		return true;
	default:
		*end = WALK_DEPTH_LIMIT;
		return walker->count >= USER_DEPTH_MAX;
	}
}

enum walk_end walk_on(struct walker *walker, struct registers registers)
{
	for (enum walk_end end;;) {
		uint32_t first = walker->count - 1;

		// An unknown FP is 0 here, which no step that needs it gets past.
		run_simple_steps(walker, register_is_known(&registers, REGISTER_FP)
						 ? registers.value[REGISTER_FP]
						 : 0);
		if (ends_here(walker, &end))
			return end;
		catch_up(walker, first, &registers);
		const struct step *step = walker->frames[walker->count - 1].step;

		walker->copy.has_failed = false;
		if (step->rules && try_rules(walker, step->rules, &registers))
			continue;
		if (has_lost_cfa(walker, step, &registers))
			return recover_cfa(walker, &registers);
		end = reason_for_stop(walker, step);
		if (end != WALK_NO_RULE)
			return end;
		if (try_without_rules(walker, &registers))
			continue;
		if (needs_lost_frame_pointer(step, &registers))
			return recover_frame_pointer(walker, &registers);
		return step->rules ? WALK_NO_RULE : reason_for_stop(walker, step);
	}
}

// Between `push %rbp` and the move that links the frame, FP is still the caller's.
static void link_new_frame(struct walker *walker, struct registers *registers)
{
	uint64_t sp = registers->value[REGISTER_SP], top;

	if (register_is_known(registers, REGISTER_FP) &&
	    stack_copy_read(&walker->copy, sp, word_bytes(registers->is_32_bit), &top) &&
	    top == registers->value[REGISTER_FP]) {
		struct walk_frame caller;

		if (stack_copy_read(&walker->copy, sp + word_bytes(registers->is_32_bit),
				    word_bytes(registers->is_32_bit), &top) &&
		    locate(walker, top, true, &caller))
			registers->value[REGISTER_FP] = sp;
	}
}

static enum walk_end walk_from_leaf(struct walker *walker, struct registers registers)
{
	struct walk_frame *leaf = &walker->frames[0];

	if (!walk_enter(walker, &registers, false)) {
		*leaf = (struct walk_frame){.ip = registers.value[REGISTER_IP],
					    .step = &walker->unmapped_step};
		walker->count = 1;
		return WALK_NO_BINARY;
	}
	if (leaf->step->is_after_clone && landmark_is_clone_child(&registers))
		return WALK_ROOT;
	if (leaf->mapping->binary && leaf->step->kind != STEP_NO_BINARY)
		registers.is_32_bit = binary_architecture(leaf->mapping->binary) == BINARY_NATIVE_32_BIT;
	if (walker->jit_step.rules != &walker->frame_pointer_rules[registers.is_32_bit])
		step_set_rules(&walker->jit_step, &walker->frame_pointer_rules[registers.is_32_bit]);
	if (!leaf->mapping->binary)
		link_new_frame(walker, &registers);
	return walk_on(walker, registers);
}

void walk_begin(struct walker *walker, struct address_space space, const struct raw_stack *stack)
{
	static const struct mapping no_mapping;

	walker->space = space;
	walker->mapping = &no_mapping;
	walker->copy = (struct stack_copy){.pieces = stack->pieces, .piece_count = stack->piece_count};
	walker->copy_is_cut = stack->copy_is_cut;
	walker->has_left_stack = walker->has_met_jit = false;
	walker->trials_left = TRIALS_MAX;
	walker->slots_left = SEARCHED_SLOTS_MAX;
	walker->count = 0;
}

// Each return address says where the next is, so a copy that is not in the cache would cost a miss a frame.
// The inner frames lie near the start, and the outer ones mostly where those of the last walk did.
static void prefetch(const struct walker *walker, const struct stack_piece *piece)
{
	for (size_t offset = 0; offset < MIN(piece->size, PREFETCHED_BYTES); offset += CACHE_LINE_BYTES)
		__builtin_prefetch(piece->bytes + offset);
	for (uint32_t i = 1; i < MIN(walker->count, PREFETCHED_FRAMES); i++) {
		uint64_t offset = walker->frames[i].sp - sizeof(uint64_t) - piece->address;

		if (offset < piece->size)
			__builtin_prefetch(piece->bytes + offset);
	}
}

struct walk walker_walk(struct walker *walker, struct address_space space, const struct raw_stack *stack)
{
	if (stack->piece_count)
		prefetch(walker, &stack->pieces[0]);
	walk_begin(walker, space, stack);
	enum walk_end end = walk_from_leaf(walker, stack->registers);
	const struct walk_frame *root = &walker->frames[walker->count - 1];
	// Coroutines' stacks are made and moved at any time, so their tops say nothing of later ones.
	bool has_top = end == WALK_ROOT && walker->count > 1 && !walker->has_left_stack &&
		       !root->step->is_not_called && !root->step->is_go;

	return (struct walk){walker->frames, walker->count, end, has_top ? root->sp : 0, walker->has_met_jit};
}
