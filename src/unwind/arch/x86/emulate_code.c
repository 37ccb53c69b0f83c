// Unwinds code without tables, by following it while tracking the stack and frame pointers.
#include "base/cleanup.h"
#include "base/id_map.h"
#include "base/vector.h"
#include "unwind/arch/emulated_value.h"
#include "unwind/arch/x86/decode.h"
#include "unwind/arch/x86/reader.h"

enum {
	INSTRUCTIONS_MAX = 4096, // Bounds one address to about a millisecond of decoding.
	GENERAL_REGISTERS = ZYDIS_REGISTER_R15 - ZYDIS_REGISTER_RAX + 1,
	CALL_ALIGNMENT = 16,   // Of SP at a call, by the x86-64 ABI.
	PUSH_MEMORY_BYTES = 6, // push offset(%rip)
	// The PLT's header calls the dynamic linker with the symbol's index and the module on the stack.
	LAZY_BINDING_WORDS = 2,
};

struct path {
	uint64_t address;
	struct value sp, fp;
	struct value loaded[GENERAL_REGISTERS]; // What the other registers were last loaded with.
	struct value pushed_fp_slot, pushed_fp; // Where this path itself saved FP, and what it held.
	struct value link;                      // Where FP pointed when the caller's was loaded through it.
	struct value sp_at_call;                // At the path's first call.
};

struct emulation {
	const struct binary *binary;
	int64_t word;
	struct id_map visited;
	// A call may never return, and the bytes after it are then another function. So paths that have
	// passed a call are tried only after all others.
	VECTOR(struct path) ready, past_call;
	struct rules *rules;
	uint64_t goal;     // Not 0: the emulation runs from a function's start to here, not to a return.
	bool has_fallback; // The rules hold, unless a path that returns gives better ones.
};

enum outcome { GOES_ON, STOPS, CONCLUDES };

static struct value value_of(const struct path *path, ZydisRegister name)
{
	return name == ZYDIS_REGISTER_RSP   ? path->sp
	       : name == ZYDIS_REGISTER_RBP ? path->fp
					    : (struct value){0};
}

static struct value load(const struct path *path, struct value address)
{
	if (same_sum(address, path->pushed_fp_slot))
		return path->pushed_fp;
	return address.kind == VALUE_SUM ? (struct value){VALUE_LOADED, address.base, address.offset}
					 : (struct value){0};
}

// What an instruction leaves in its first operand.
static struct value result_of(const struct path *path, const struct instruction *instruction)
{
	const ZydisDecodedOperand *source = &instruction->operands[1];
	struct value before = value_of(path, operand_register(&instruction->operands[0])), address = {0};
	bool is_constant = source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;

	if (instruction->decoded.operand_width != instruction->decoded.stack_width)
		return (struct value){0};
	if (source->type == ZYDIS_OPERAND_TYPE_MEMORY)
		address = moved(value_of(path, operand_base(source)), source->mem.disp.value);
	switch (instruction->decoded.mnemonic) {
	case ZYDIS_MNEMONIC_ADD:
		return is_constant ? moved(before, source->imm.value.s) : (struct value){0};
	case ZYDIS_MNEMONIC_SUB:
		return is_constant ? moved(before, -source->imm.value.s) : (struct value){0};
	case ZYDIS_MNEMONIC_LEA:
		return address;
	case ZYDIS_MNEMONIC_MOV:
		return source->type == ZYDIS_OPERAND_TYPE_MEMORY ? load(path, address)
								 : value_of(path, operand_register(source));
	default:
		return (struct value){0};
	}
}

static struct value *last_loaded(struct path *path, ZydisRegister name)
{
	return name >= ZYDIS_REGISTER_RAX && name <= ZYDIS_REGISTER_R15
		       ? &path->loaded[name - ZYDIS_REGISTER_RAX]
		       : NULL;
}

static void pop_into(struct path *path, ZydisRegister name, int64_t word)
{
	if (last_loaded(path, name))
		*last_loaded(path, name) = load(path, path->sp);
	if (name == ZYDIS_REGISTER_RBP) {
		path->link = same_sum(path->sp, path->fp) ? path->fp : (struct value){0};
		path->fp = load(path, path->sp);
	}
	path->sp = name == ZYDIS_REGISTER_RSP ? (struct value){0} : moved(path->sp, word);
}

static bool loads_fp_through_fp(const struct instruction *instruction)
{
	const ZydisDecodedOperand *source = &instruction->operands[1];

	return instruction->decoded.mnemonic == ZYDIS_MNEMONIC_MOV &&
	       operand_base(source) == ZYDIS_REGISTER_RBP && !source->mem.disp.value;
}

static void execute(struct path *path, const struct instruction *instruction, int64_t word)
{
	ZydisRegister first = operand_register(&instruction->operands[0]);
	ZydisMnemonic mnemonic = instruction->decoded.mnemonic;

	if (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_PUSHFQ ||
	    mnemonic == ZYDIS_MNEMONIC_PUSHFD) {
		path->sp = moved(path->sp, -word);
		if (first == ZYDIS_REGISTER_RBP && path->pushed_fp_slot.kind == VALUE_UNKNOWN) {
			path->pushed_fp_slot = path->sp;
			path->pushed_fp = path->fp;
		}
	} else if (mnemonic == ZYDIS_MNEMONIC_POP) {
		pop_into(path, first, word);
	} else if (mnemonic == ZYDIS_MNEMONIC_POPFQ || mnemonic == ZYDIS_MNEMONIC_POPFD) {
		pop_into(path, ZYDIS_REGISTER_NONE, word);
	} else if (mnemonic == ZYDIS_MNEMONIC_LEAVE) {
		path->sp = moved(path->fp, 0);
		pop_into(path, ZYDIS_REGISTER_RBP, word);
	} else {
		struct value result = result_of(path, instruction);

		if (last_loaded(path, first) && instruction_writes(instruction, first))
			*last_loaded(path, first) = result;
		if (instruction_writes(instruction, ZYDIS_REGISTER_RSP))
			path->sp = first == ZYDIS_REGISTER_RSP ? moved(result, 0) : (struct value){0};
		if (instruction_writes(instruction, ZYDIS_REGISTER_RBP)) {
			path->link =
				loads_fp_through_fp(instruction) ? moved(path->fp, 0) : (struct value){0};
			path->fp = first == ZYDIS_REGISTER_RBP ? result : (struct value){0};
		}
	}
}

static struct register_rule rule_of_fp(struct value fp, struct value cfa)
{
	if (same_sum(fp, (struct value){VALUE_SUM, REGISTER_FP, 0}))
		return (struct register_rule){.kind = REGISTER_RULE_SAME};
	if (fp.kind == VALUE_LOADED && fp.base == cfa.base)
		return register_rule_at(fp.offset - cfa.offset);
	return (struct register_rule){.kind = REGISTER_RULE_UNDEFINED};
}

// The return address is at `slot`.
static enum outcome conclude(const struct emulation *emulation, const struct path *path, struct value slot)
{
	struct value cfa = moved(slot, emulation->word), at_call = path->sp_at_call;

	if (emulation->goal || cfa.kind != VALUE_SUM || slot.offset < 0)
		return STOPS;
	// A path that ran past a call that never returns ends in another function's `ret`. It shows by a
	// frame size that would have left SP misaligned at that call.
	if (at_call.kind == VALUE_SUM && at_call.base == cfa.base &&
	    (cfa.offset - at_call.offset) % CALL_ALIGNMENT)
		return STOPS;
	*emulation->rules = rules_for_frame(cfa.base, cfa.offset, binary_architecture(emulation->binary));
	emulation->rules->registers[REGISTER_FP] = rule_of_fp(path->fp, cfa);
	rules_forget_others(emulation->rules);
	return CONCLUDES;
}

// GCC realigns a stack below a copy of the return address, and keeps the true CFA in the frame.
static enum outcome conclude_linked(const struct emulation *emulation, struct path *path)
{
	struct instruction next;

	if (!instruction_decode(emulation->binary, path->address, &next) ||
	    next.decoded.mnemonic != ZYDIS_MNEMONIC_LEA ||
	    operand_register(&next.operands[0]) != ZYDIS_REGISTER_RSP ||
	    next.operands[1].mem.disp.value != -emulation->word)
		return conclude(emulation, path, path->sp);
	const struct value *cfa = last_loaded(path, operand_base(&next.operands[1]));

	if (emulation->goal || !cfa || cfa->kind != VALUE_LOADED || path->link.base != REGISTER_FP)
		return STOPS;
	*emulation->rules = rules_for_frame_pointer(binary_architecture(emulation->binary));
	emulation->rules->cfa = (struct register_rule){
		.kind = REGISTER_RULE_AT_REGISTER, .base = cfa->base, .offset = cfa->offset};
	emulation->rules->registers[REGISTER_FP] =
		(struct register_rule){.kind = REGISTER_RULE_AT_REGISTER, .base = REGISTER_FP};
	return CONCLUDES;
}

static bool follows_push_of_memory(const struct emulation *emulation, const struct instruction *jump)
{
	struct instruction push;

	return instruction_decode(emulation->binary, jump->address - PUSH_MEMORY_BYTES, &push) &&
	       push.next_address == jump->address && push.decoded.mnemonic == ZYDIS_MNEMONIC_PUSH &&
	       push.operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY;
}

// A jump through a fixed slot, as in the GOT, is a tail call. Any other may be a switch.
static enum outcome jump_indirectly(struct emulation *emulation, const struct path *path,
				    const struct instruction *jump)
{
	const ZydisDecodedOperand *slot = &jump->operands[0];
	ZydisRegister base = operand_base(slot);

	// V8's bytecode handlers restore the caller's FP with a move and then jump to the next handler. Code
	// that steps through a linked list in FP looks the same, so this result is only a fallback.
	if (path->link.kind == VALUE_SUM && !emulation->has_fallback)
		emulation->has_fallback =
			conclude(emulation, path, moved(path->link, emulation->word)) == CONCLUDES;

	if (slot->type != ZYDIS_OPERAND_TYPE_MEMORY || slot->mem.index != ZYDIS_REGISTER_NONE ||
	    (is_32_bit_code(emulation->binary) ? base != ZYDIS_REGISTER_RBX && base != ZYDIS_REGISTER_NONE
					       : base != ZYDIS_REGISTER_RIP))
		return STOPS;
	int64_t words = follows_push_of_memory(emulation, jump) ? LAZY_BINDING_WORDS : 0;

	return conclude(emulation, path, moved(path->sp, words * emulation->word));
}

// Whether the path has pointed FP at where it was pushed, by the path itself or just before it.
static bool has_linked(const struct path *path)
{
	return same_sum(path->fp, path->pushed_fp_slot) ||
	       same_sum(path->fp, (struct value){VALUE_SUM, REGISTER_SP, 0});
}

static enum outcome pass_call(struct emulation *emulation, struct path *path, const struct instruction *call)
{
	uint64_t target;

	// 32-bit code calls the next instruction to learn its own address.
	if (instruction_target(call, &target) && target == call->next_address) {
		path->sp = moved(path->sp, -emulation->word);
		return GOES_ON;
	}
	// V8 does not align its stack, but links every frame that makes a call.
	if (path->sp_at_call.kind == VALUE_UNKNOWN && !has_linked(path) && !is_32_bit_code(emulation->binary))
		path->sp_at_call = path->sp;
	vector_push(&emulation->past_call, *path);
	return STOPS;
}

// Here values are in terms of the registers at the function's start, when SP pointed at the return address.
static enum outcome arrive(const struct emulation *emulation, const struct path *path)
{
	struct value slot = path->pushed_fp_slot;
	bool is_linked = same_sum(path->fp, slot);
	struct value base = is_linked ? slot : path->sp;

	if (base.kind != VALUE_SUM || base.base != REGISTER_SP || base.offset > 0)
		return STOPS;
	*emulation->rules =
		rules_for_frame(is_linked ? REGISTER_FP : REGISTER_SP, emulation->word - base.offset,
				binary_architecture(emulation->binary));
	if (slot.kind == VALUE_SUM && slot.offset >= base.offset)
		emulation->rules->registers[REGISTER_FP] = register_rule_at(slot.offset - emulation->word);
	else if (!same_sum(path->fp, (struct value){VALUE_SUM, REGISTER_FP, 0}))
		emulation->rules->registers[REGISTER_FP].kind = REGISTER_RULE_UNDEFINED;
	rules_forget_others(emulation->rules);
	return CONCLUDES;
}

static enum outcome follow_instruction(struct emulation *emulation, struct path *path)
{
	struct instruction instruction;
	uint64_t target;

	if (emulation->goal && path->address == emulation->goal)
		return arrive(emulation, path);
	if (emulation->visited.count >= INSTRUCTIONS_MAX || id_map_get(&emulation->visited, path->address) ||
	    !instruction_decode(emulation->binary, path->address, &instruction) ||
	    instruction_is_trap(&instruction))
		return STOPS;
	id_map_set(&emulation->visited, path->address, true);
	path->address = instruction.next_address;
	switch (instruction.decoded.meta.category) {
	case ZYDIS_CATEGORY_RET:
		return conclude(emulation, path, path->sp);
	case ZYDIS_CATEGORY_CALL:
		return pass_call(emulation, path, &instruction);
	case ZYDIS_CATEGORY_UNCOND_BR:
		return instruction_target(&instruction, &path->address)
			       ? GOES_ON
			       : jump_indirectly(emulation, path, &instruction);
	case ZYDIS_CATEGORY_COND_BR:
		if (instruction_target(&instruction, &target)) {
			vector_push(&emulation->ready, *path);
			path->address = target;
		}
		return GOES_ON;
	default:
		execute(path, &instruction, emulation->word);
	}
	// Once the caller's FP is loaded through ours, the frame is a linked one, however it goes on to
	// return.
	if (same_sum(path->sp, moved(path->link, emulation->word)))
		return conclude_linked(emulation, path);
	return GOES_ON;
}

static bool follow(const struct binary *binary, uint64_t address, uint64_t goal, bool after_call,
		   struct rules *rules)
{
	struct emulation emulation = {.binary = binary,
				      .word = word_bytes(binary_architecture(binary)),
				      .rules = rules,
				      .goal = goal};
	struct path path = {
		.address = address, .sp = {VALUE_SUM, REGISTER_SP, 0}, .fp = {VALUE_SUM, REGISTER_FP, 0}};
	enum outcome outcome = STOPS;

	if (after_call && !is_32_bit_code(binary))
		path.sp_at_call = path.sp;
	vector_push(&emulation.ready, path);
	for (size_t taken = 0;
	     outcome != CONCLUDES && (emulation.ready.count || taken < emulation.past_call.count);) {
		path = emulation.ready.count ? emulation.ready.items[--emulation.ready.count]
					     : emulation.past_call.items[taken++];
		do
			outcome = follow_instruction(&emulation, &path);
		while (outcome == GOES_ON);
	}
	id_map_free(&emulation.visited);
	vector_free(&emulation.ready);
	vector_free(&emulation.past_call);
	return outcome == CONCLUDES || emulation.has_fallback;
}

bool x86_follow_to_return(const struct binary *binary, uint64_t address, bool after_call, struct rules *rules)
{
	return follow(binary, address, 0, after_call, rules);
}

bool x86_follow_from_start(const struct binary *binary, uint64_t function_start, uint64_t address,
			   struct rules *rules)
{
	return follow(binary, function_start, address, false, rules);
}
