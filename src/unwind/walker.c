// The walk: a fast loop over simple cached rules, and what to try at every other frame.
#include "unwind/walker.h"

#include "base/memory.h"
#include "base/number.h"
#include "unwind/apply_rules.h"
#include "unwind/arch/code_reader.h"
#include "unwind/arch/x86/system_stack.h"
#include "unwind/call_site.h"
#include "unwind/jit_frames.h"
#include "unwind/recover_link.h"
#include "unwind/stack_scan.h"

enum {
	CACHE_LINE_BYTES = 64,
	// 32 cache lines, about as many as a core can have on the way from memory at once.
	PREFETCHED_BYTES = 2048,
	PREFETCHED_FRAMES = 64, // More than most stacks have.
	// An address further than this beyond a cut copy is a stray pointer: it is the usual size of a whole
	// stack.
	FRAME_BYTES_MAX = 8 << 20,
};

// With five levels of page tables.
#define USER_ADDRESS_MAX ((UINT64_C(1) << 56) - 1)

struct walker *walker_new(enum call_graph preference)
{
	struct walker *walker = NEW(struct walker);

	walker->preference = preference;
	for (enum architecture each = 0; each <= ARCHITECTURE_UNKNOWN; each++)
		walker->frame_pointer_rules[each] = rules_for_frame_pointer(each);
	walker->jit_rule.is_return_site = true;
	cached_rule_set(&walker->jit_rule, &walker->frame_pointer_rules[ARCHITECTURE_NATIVE]);
	walker->unmapped_rule.kind = CACHED_RULE_NO_BINARY;
	for (int is_linked = 0; is_linked < 2; is_linked++)
		walker->reader_rules[is_linked] = (struct cached_rule){
			.kind = CACHED_RULE_JIT_READER, .from_fp = is_linked, .is_return_site = true};
	return walker;
}

void walker_use_reader(struct walker *walker, struct jit_reader *reader, uint64_t time_ns)
{
	walker->reader = reader;
	walker->time_ns = time_ns;
	if (reader && reader->operations->begin_walk)
		reader->operations->begin_walk(reader);
}

void walker_free(struct walker *walker)
{
	free(walker);
}

// Fills in the frame after `callee`.
static inline __attribute__((always_inline)) bool locate_caller(struct walker *walker, uint64_t ip,
								struct walk_frame *callee)
{
	const struct mapping *mapping = walker->mapping;

	if (mapping != callee->mapping || !walker->cached_rules || ip <= mapping->start ||
	    ip > mapping->end || walker->reader)
		return walk_locate(walker, ip, true, callee + 1);
	struct cached_rule *cached_rule = rule_cache_find_caller(walker->cached_rules, callee->cached_rule,
								 mapping_file_offset(mapping, ip));

	callee[1] = (struct walk_frame){
		.ip = ip, .mapping = mapping, .cached_rule = cached_rule, .is_caller = true};
	return cached_rule->is_return_site;
}

// The piece of the copy that the fast loop reads from.  As a local, it is not reloaded for each word.
struct window {
	uint64_t address, word_starts; // A whole word lies at each of this many addresses.
	const uint8_t *bytes;
};

static inline __attribute__((always_inline)) bool read_word(struct stack_copy *copy, struct window *window,
							    uint64_t address, uint64_t *value)
{
	if (__builtin_expect(address - window->address >= window->word_starts, false)) {
		uint64_t unused;

		if (!stack_copy_read(copy, address, sizeof(unused), &unused))
			return false;
		*window = (struct window){copy->current.address, copy->current.size - sizeof(*value) + 1,
					  copy->current.bytes};
	}
	memcpy(value, window->bytes + (address - window->address), sizeof(*value));
	return true;
}

// Follows only SP, FP and IP, and stops at the first frame that takes more. It is compiled once for each
// value of `is_pushed`, which says that return addresses are unsigned and at the top of their frames.
static inline __attribute__((always_inline)) void apply_simple_rules(struct walker *walker, uint64_t fp,
								     bool is_pushed)
{
	struct walk_frame *frame = &walker->frames[walker->count - 1],
			  *last = &walker->frames[USER_DEPTH_MAX - 1];
	uint64_t sp = frame->sp, ip;
	struct window window = {0};

	while (frame->cached_rule->kind == CACHED_RULE_SIMPLE && frame < last) {
		const struct cached_rule *cached_rule = frame->cached_rule;
		uint64_t cfa = (cached_rule->from_fp ? fp : sp) + cached_rule->cfa_words * sizeof(sp),
			 caller_fp = fp;
		uint64_t slot = is_pushed ? cfa - sizeof(ip) : cfa + (uint64_t)cached_rule->ip_offset;

		if (cfa <= sp || !read_word(&walker->copy, &window, slot, &ip) ||
		    (cached_rule->fp_offset &&
		     !read_word(&walker->copy, &window, cfa + (uint64_t)cached_rule->fp_offset,
				&caller_fp)) ||
		    !locate_caller(walker, is_pushed ? ip : ip & walker->address_mask, frame))
			break;
		frame++;
		frame->sp = sp = cfa;
		fp = caller_fp;
	}
	walker->count = (uint32_t)(frame - walker->frames) + 1;
}

// Walks on from the last frame, whose registers these are, for as long as rules are simple.
static void walk_simple_frames(struct walker *walker, const struct registers *registers)
{
	// An unknown FP is passed as 0, so the loop stops at the first frame that needs it.
	uint64_t fp = register_is_known(registers, REGISTER_FP) ? registers->value[REGISTER_FP] : 0;

	if (has_link_register(registers->architecture))
		apply_simple_rules(walker, fp, false);
	else
		apply_simple_rules(walker, fp, true);
}

// The fast loop tracks only SP, FP and IP. This replays its frames from `first` on, to get the other
// registers too.
static void restore_saved_registers(struct walker *walker, uint32_t first, struct registers *registers)
{
	for (const struct walk_frame *frame = &walker->frames[first];
	     frame < &walker->frames[walker->count - 1]; frame++) {
		struct registers caller;

		if (rules_apply(frame->cached_rule->rules, registers, &walker->copy, &caller))
			*registers = caller;
	}
	registers->value[REGISTER_IP] &= walker->address_mask;
}

// A frame record gives the caller's FP, but only a bound on its SP. A caller whose rules count from SP has
// its own record at FP, and so its SP is a known distance below.
static void raise_to_frame_record(struct walker *walker, struct registers *registers)
{
	struct walk_frame *frame = &walker->frames[walker->count - 1];
	const struct rules *rules = frame->cached_rule->rules;

	if (!frame->cached_rule->sets_fp || rules->cfa.kind != REGISTER_RULE_IS_REGISTER ||
	    rules->cfa.base != REGISTER_SP || !register_is_known(registers, REGISTER_FP))
		return;
	uint64_t sp = registers->value[REGISTER_FP] - (uint64_t)rules->cfa.offset -
		      (uint64_t)rules->registers[REGISTER_FP].offset;

	if (sp - frame->sp <= STACK_COPY_MAX)
		frame->sp = registers->value[REGISTER_SP] = sp;
}

static bool try_rules(struct walker *walker, const struct rules *rules, struct registers *registers)
{
	uint64_t sp = registers->value[REGISTER_SP];
	struct registers caller;

	if (!rules_apply(rules, registers, &walker->copy, &caller))
		return false;
	caller.value[REGISTER_IP] &= walker->address_mask;
	// SP must rise, or a walk could loop. The exception is a leaf that keeps its return address in a
	// register.
	bool advances = caller.value[REGISTER_SP] > sp ||
			(caller.value[REGISTER_SP] == sp &&
			 rules->registers[REGISTER_IP].kind == REGISTER_RULE_IS_REGISTER &&
			 !walker->frames[walker->count - 1].is_caller);

	if ((!advances && !(rules->flags & RULE_SWITCHES_STACK)) ||
	    !walk_enter(walker, &caller, !(rules->flags & RULE_INTERRUPTS)))
		return false;
	walker->has_left_stack |= (rules->flags & RULE_SWITCHES_STACK) != 0;
	*registers = caller;
	if (rules->flags & RULE_LOWEST_CFA)
		raise_to_frame_record(walker, registers);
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

static enum walk_end reason_for_stop(const struct walker *walker, const struct cached_rule *cached_rule)
{
	if (!walker->copy.has_failed)
		return WALK_NO_RULE;
	if (walker->stack->copy_is_cut && is_just_past_copy(walker, walker->copy.failed_address))
		return WALK_SHORT_COPY;
	return cached_rule->is_from_table ? WALK_UNREADABLE : WALK_NO_RULE;
}

static bool needs_lost_frame_pointer(const struct cached_rule *cached_rule, const struct registers *registers)
{
	// A realigned frame's CFA is loaded through FP.
	return !register_is_known(registers, REGISTER_FP) &&
	       (cached_rule->from_fp || cached_rule->kind == CACHED_RULE_UNKNOWN ||
		(cached_rule->rules && cached_rule->rules->cfa.kind != REGISTER_RULE_IS_REGISTER));
}

static bool has_lost_link_register(const struct walker *walker, const struct registers *registers)
{
	const struct walk_frame *frame = walk_last_frame(walker);
	const struct rules *rules = frame->cached_rule->rules;

	return rules && !frame->is_caller &&
	       rules->registers[REGISTER_IP].kind == REGISTER_RULE_IS_REGISTER &&
	       rules->registers[REGISTER_IP].base == REGISTER_LINK &&
	       !register_is_known(registers, REGISTER_LINK);
}

static bool has_lost_cfa(const struct walker *walker, const struct cached_rule *cached_rule,
			 const struct registers *registers)
{
	if (!cached_rule->rules || cached_rule->from_fp || (cached_rule->rules->flags & RULE_SWITCHES_STACK))
		return false;
	if (cached_rule->rules->cfa.kind == REGISTER_RULE_IS_REGISTER)
		return !register_is_known(registers, cached_rule->rules->cfa.base);
	return walker->copy.has_failed &&
	       registers->value[REGISTER_SP] - walker->copy.failed_address <= RED_ZONE_BYTES;
}

// A coroutine's first function has nowhere to return to, and its library leaves 0 or a poison value for that.
// A wrong table or an old frame can lead to such a value too. So the function must be one that cannot return,
// and no frame on the way may have come from a search of the stack.
static bool starts_coroutine(struct walker *walker, const struct registers *registers)
{
	const struct walk_frame *frame = walk_last_frame(walker);
	const struct cached_rule *cached_rule = frame->cached_rule;
	struct address_range function;
	struct registers caller;

	return !walker->has_guessed && cached_rule->is_from_table && cached_rule->rules &&
	       !cached_rule->rules->flags && !architecture_is_32_bit(registers->architecture) &&
	       rules_apply(cached_rule->rules, registers, &walker->copy, &caller) &&
	       (!(caller.value[REGISTER_IP] & walker->address_mask) ||
		caller.value[REGISTER_IP] > USER_ADDRESS_MAX) &&
	       site_function(frame, &function) && !site_is_in_fragment(frame) &&
	       tables_never_returns(frame->mapping->binary, function);
}

// arm64's ABI ends the chain of frame records with one of zeros. That is all that marks musl's main thread's
// root, as its entry code only jumps.
static bool ends_frame_records(struct walker *walker, const struct registers *registers)
{
	struct registers caller;

	return has_link_register(registers->architecture) && !walker->has_guessed &&
	       !walk_last_frame(walker)->cached_rule->is_from_table &&
	       walk_last_frame(walker)->mapping->binary && search_finds_frame_linked(walker, registers) &&
	       rules_apply(&walker->frame_pointer_rules[registers->architecture], registers, &walker->copy,
			   &caller) &&
	       !caller.value[REGISTER_FP] && !(caller.value[REGISTER_IP] & walker->address_mask);
}

// What is left to try where the cached rule's own rules led nowhere. True if that found the caller.
static bool try_without_rules(struct walker *walker, struct registers *registers)
{
	const struct walk_frame *frame = &walker->frames[walker->count - 1];
	struct rules rules;

	if (frame->cached_rule->kind == CACHED_RULE_SYSTEM_STACK)
		return search_system_stack_caller(walker, registers, &rules) &&
		       try_rules(walker, &rules, registers);
	if (search_caller_by_code(walker, registers, &rules) && try_rules(walker, &rules, registers))
		return true;
	if (frame->cached_rule->is_from_table || frame->cached_rule->from_fp ||
	    !search_finds_frame_linked(walker, registers))
		return false;
	return try_rules(walker, &walker->frame_pointer_rules[registers->architecture], registers);
}

static bool try_moved_stack(struct walker *walker, struct registers *registers)
{
	struct stack_copy copy = walker->copy;
	struct rules rules;

	if (registers->architecture == ARCHITECTURE_X86_64 && x86_moved_stack_caller(walker, &rules) &&
	    try_rules(walker, &rules, registers))
		return true;
	walker->copy = copy; // The read that failed before tells why the walk stops.
	return false;
}

static bool ends_here(const struct walker *walker, enum walk_end *end)
{
	switch (walker->frames[walker->count - 1].cached_rule->kind) {
	case CACHED_RULE_ROOT:
		*end = WALK_ROOT;
		return true;
	case CACHED_RULE_CONTEXT_SWITCH:
		*end = WALK_CONTEXT_SWITCH;
		return true;
	case CACHED_RULE_NO_BINARY:
		*end = WALK_NO_BINARY;
		return true;
	case CACHED_RULE_UNSUPPORTED:
		*end = WALK_UNSUPPORTED;
		return true;
	case CACHED_RULE_JIT_READER: // Even the last frame that fits needs its name.
		return false;
	default:
		*end = WALK_DEPTH_LIMIT;
		return walker->count >= USER_DEPTH_MAX;
	}
}

// Goes on from the last frame, whose registers these are, to the end.
static enum walk_end walk_on(struct walker *walker, const struct registers *start)
{
	struct registers registers;

	for (enum walk_end end;; start = &registers) {
		uint32_t first = walker->count - 1;

		walk_simple_frames(walker, start);
		if (ends_here(walker, &end))
			return end;
		// Most walks end above, and never need their own copy.
		if (start != &registers)
			registers = *start;
		restore_saved_registers(walker, first, &registers);
		if (walk_last_frame(walker)->cached_rule->kind == CACHED_RULE_JIT_READER) {
			if (jit_frames_step(walker, &registers, &end) != JIT_STEP_CUT)
				continue;
			return end == WALK_NO_RULE
				       ? reason_for_stop(walker, walk_last_frame(walker)->cached_rule)
				       : end;
		}
		const struct cached_rule *cached_rule = walker->frames[walker->count - 1].cached_rule;

		walker->copy.has_failed = false;
		if (cached_rule->kind == CACHED_RULE_LANDING) {
			struct rules rules;

			if (!search_thrower(walker, &registers, &rules) ||
			    !try_rules(walker, &rules, &registers))
				return WALK_CONTEXT_SWITCH;
			continue;
		}
		if ((cached_rule->rules && try_rules(walker, cached_rule->rules, &registers)) ||
		    try_moved_stack(walker, &registers))
			continue;
		if (has_lost_link_register(walker, &registers)) {
			walker->has_guessed = true;
			return recover_link_register(walker, &registers, walk_on);
		}
		if (has_lost_cfa(walker, cached_rule, &registers)) {
			walker->has_guessed = true;
			return recover_cfa(walker, &registers, walk_on);
		}
		end = reason_for_stop(walker, cached_rule);
		if (end != WALK_NO_RULE)
			return end;
		if (starts_coroutine(walker, &registers) || ends_frame_records(walker, &registers)) {
			walker->has_left_stack = true;
			return WALK_ROOT;
		}
		walker->has_guessed = true;
		if (try_without_rules(walker, &registers))
			continue;
		if (needs_lost_frame_pointer(cached_rule, &registers))
			return recover_frame_pointer(walker, &registers, walk_on);
		return cached_rule->rules ? WALK_NO_RULE : reason_for_stop(walker, cached_rule);
	}
}

// JIT code may be sampled between `push %rbp` and `mov %rsp, %rbp`. FP is then still the caller's, and
// following it would skip that caller, so the move is made here.
static void link_new_frame(struct walker *walker, struct registers *registers)
{
	uint64_t sp = registers->value[REGISTER_SP], top;

	// Zeros lie everywhere, so an FP of 0 on top of the stack proves nothing.
	if (register_is_known(registers, REGISTER_FP) && registers->value[REGISTER_FP] &&
	    stack_copy_read(&walker->copy, sp, word_bytes(registers->architecture), &top) &&
	    top == registers->value[REGISTER_FP]) {
		struct walk_frame caller;

		if (stack_copy_read(&walker->copy, sp + word_bytes(registers->architecture),
				    word_bytes(registers->architecture), &top) &&
		    walk_locate(walker, top & walker->address_mask, true, &caller))
			registers->value[REGISTER_FP] = sp;
	}
}

// Inside the system call that ends a signal handler, arm64's IP is just past the trampoline, where another
// function may start. The link register still points at the trampoline's two instructions.
static bool is_past_trampoline(struct walker *walker, const struct registers *registers)
{
	uint64_t link = registers->value[REGISTER_LINK] & walker->address_mask;
	struct walk_frame frame;

	return register_is_known(registers, REGISTER_LINK) &&
	       registers->value[REGISTER_IP] == link + 2 * sizeof(uint32_t) &&
	       walk_locate(walker, link, true, &frame) && frame.cached_rule->is_not_called &&
	       frame.cached_rule->rules;
}

static enum walk_end walk_from_leaf(struct walker *walker, const struct registers *registers)
{
	struct walk_frame *leaf = &walker->frames[0];
	enum architecture architecture = registers->architecture;

	if (!walk_enter(walker, registers, false)) {
		*leaf = (struct walk_frame){.ip = registers->value[REGISTER_IP],
					    .cached_rule = &walker->unmapped_rule};
		walker->count = 1;
		return WALK_NO_BINARY;
	}
	struct binary *binary = leaf->mapping->binary;

	if (leaf->cached_rule->is_after_clone && code_reader_of(binary)->is_clone_child(registers))
		return WALK_ROOT;
	if (binary && leaf->cached_rule->kind != CACHED_RULE_NO_BINARY)
		architecture = binary_architecture(binary);
	// A file of another architecture lies at the recorded path, so it is not the one that ran.
	if (has_link_register(architecture) != has_link_register(registers->architecture))
		return WALK_NO_BINARY;
	if (walker->jit_rule.rules != &walker->frame_pointer_rules[architecture])
		cached_rule_set(&walker->jit_rule, &walker->frame_pointer_rules[architecture]);
	if (architecture == registers->architecture && leaf->cached_rule != &walker->jit_rule)
		return walk_on(walker, registers);
	struct registers corrected = *registers;

	corrected.architecture = architecture;
	if (leaf->cached_rule == &walker->jit_rule)
		link_new_frame(walker, &corrected);
	return walk_on(walker, &corrected);
}

// A frame can be read only after the one before it, so a copy that is not in the CPU's cache would cost a
// miss for each. Fetch ahead the start of the copy, and the slots where the last walk found return addresses.
static void prefetch(const struct walker *walker, const struct stack_piece *piece)
{
	size_t end = MIN(piece->size, PREFETCHED_BYTES);

#pragma GCC unroll 8
	for (size_t offset = 0; offset < end; offset += CACHE_LINE_BYTES)
		__builtin_prefetch(piece->bytes + offset);
	for (uint32_t i = 1; i < MIN(walker->count, PREFETCHED_FRAMES); i++) {
		uint64_t offset = walker->frames[i].sp - sizeof(uint64_t) - piece->address;

		if (offset < piece->size)
			__builtin_prefetch(piece->bytes + offset);
	}
}

// Says more exactly why the last frame had no credible caller, so that the advice can be right.
static enum walk_end explain_no_rule(const struct walk_frame *last)
{
	struct address_range function;

	if (!last->mapping->binary || last->cached_rule->is_from_table ||
	    last->cached_rule->kind == CACHED_RULE_JIT_READER || site_function(last, &function))
		return WALK_NO_RULE;
	return WALK_NO_TABLE;
}

struct walk walker_walk(struct walker *walker, struct address_space space, const struct raw_stack *stack)
{
	if (stack->piece_count)
		prefetch(walker, &stack->pieces[0]);
	walk_begin(walker, space, stack);
	const struct registers *registers = &stack->registers;
	struct registers in_trampoline;

	if (has_link_register(registers->architecture) && is_past_trampoline(walker, registers)) {
		in_trampoline = *registers;
		in_trampoline.value[REGISTER_IP] -= sizeof(uint32_t);
		registers = &in_trampoline;
	}
	enum walk_end end = walk_from_leaf(walker, registers);
	const struct walk_frame *root = &walker->frames[walker->count - 1];
	// The top is reported only for a thread's own stack. A coroutine's may be freed or moved at any time.
	bool has_top = end == WALK_ROOT && walker->count > 1 && !walker->has_left_stack &&
		       !root->cached_rule->is_not_called && !root->cached_rule->is_managed;

	if (end == WALK_NO_RULE)
		end = explain_no_rule(root);
	return (struct walk){walker->frames, walker->count, end, has_top ? root->sp : 0, walker->has_met_jit};
}
