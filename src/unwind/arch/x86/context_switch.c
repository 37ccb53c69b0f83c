// Finds the instructions at which a function's own frame is no longer whole.
#include "unwind/arch/x86/reader.h"

#include "base/id_map.h"
#include "base/vector.h"
#include "unwind/arch/x86/decode.h"

enum {
	LANDING_INSTRUCTIONS_MAX = 128, // GCC 12's libgcc has 26 after the call that overwrites the frame.
	SWITCH_BYTES_MAX = 1024,        // Such code only saves and loads each register once.
	AFTER_SWITCH_BYTES_MAX = 96,    // From the load of SP to the jump. Boost.Context has 57.
};

// The ABI hands the exception to its handler in AX and DX, so such a function saves these two and no other
// scratch register.
bool x86_rules_are_of_throw(const struct rules *rules)
{
	return rules->registers[REGISTER_AX].kind == REGISTER_RULE_AT_OFFSET &&
	       rules->registers[REGISTER_DX].kind == REGISTER_RULE_AT_OFFSET &&
	       rules->registers[REGISTER_CX].kind == REGISTER_RULE_SAME;
}

// An ordinary epilogue only adds to SP, or takes it from FP.
static bool loads_foreign_sp(const struct instruction *instruction)
{
	const ZydisDecodedOperand *source = &instruction->operands[1];

	if (operand_register(&instruction->operands[0]) != ZYDIS_REGISTER_RSP)
		return false;
	if (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_LEA)
		return operand_base(source) != ZYDIS_REGISTER_RSP &&
		       operand_base(source) != ZYDIS_REGISTER_RBP;
	return instruction->decoded.mnemonic == ZYDIS_MNEMONIC_MOV &&
	       operand_register(source) != ZYDIS_REGISTER_RBP;
}

static bool enters_handler(const struct instruction *instruction)
{
	return loads_foreign_sp(instruction) ||
	       (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_JMP &&
		operand_register(&instruction->operands[0]) == ZYDIS_REGISTER_RCX);
}

// The search for a handler can fail, and the function then returns or aborts. It overwrites its frame only
// after that last choice, so from there on every path enters the handler.
bool x86_throw_is_landing(const struct binary *binary, struct address_range function, uint64_t address)
{
	AUTO(id_map) struct id_map visited = {0};
	AUTO(vector) VECTOR(uint64_t) pending = {0};
	bool lands = false;

	vector_push(&pending, address);
	while (pending.count) {
		struct instruction next;
		uint64_t target;

		address = pending.items[--pending.count];
		if (id_map_get(&visited, address))
			continue;
		id_map_set(&visited, address, true);
		if (address < function.start || address >= function.end ||
		    visited.count > LANDING_INSTRUCTIONS_MAX || !instruction_decode(binary, address, &next) ||
		    instruction_is_trap(&next))
			return false;
		ZydisInstructionCategory category = next.decoded.meta.category;

		if (enters_handler(&next)) {
			lands = true;
			continue;
		}
		if (category == ZYDIS_CATEGORY_RET)
			return false;
		if (category == ZYDIS_CATEGORY_UNCOND_BR || category == ZYDIS_CATEGORY_COND_BR)
			vector_push(&pending, instruction_target(&next, &target) ? target : 0);
		if (category != ZYDIS_CATEGORY_UNCOND_BR)
			vector_push(&pending, next.next_address);
	}
	return lands;
}

bool x86_context_is_being_loaded(const struct binary *binary, struct address_range function, uint64_t address)
{
	struct instruction next = {.next_address = function.start};
	bool has_loaded_fp = false;

	if (function.end - function.start > SWITCH_BYTES_MAX)
		return false;
	// Such code runs straight through, apart from exits on errors.
	while (next.next_address < (has_loaded_fp ? function.end : address) &&
	       instruction_decode(binary, next.next_address, &next)) {
		if (loads_foreign_sp(&next))
			return true;
		// A function that moves SP itself has a frame, and may restore SP from anywhere on its way
		// out.
		if (next.decoded.meta.category == ZYDIS_CATEGORY_RET ||
		    operand_register(&next.operands[0]) == ZYDIS_REGISTER_RSP)
			break;
		has_loaded_fp |= instruction_writes(&next, ZYDIS_REGISTER_RBP);
	}
	return false;
}

// Where the straight run of code from the address jumps away through a register, or 0 if it ends otherwise.
static uint64_t find_indirect_jump(const struct binary *binary, uint64_t address, bool *loads_sp)
{
	struct instruction next = {.next_address = address};

	while (next.next_address - address < SWITCH_BYTES_MAX &&
	       instruction_decode(binary, next.next_address, &next)) {
		if (instruction_writes(&next, ZYDIS_REGISTER_RIP))
			return next.decoded.mnemonic == ZYDIS_MNEMONIC_JMP &&
					       operand_register(&next.operands[0]) != ZYDIS_REGISTER_NONE
				       ? next.address
				       : 0;
		*loads_sp |= loads_foreign_sp(&next);
	}
	return 0;
}

bool x86_context_is_switched_at(const struct binary *binary, uint64_t address)
{
	bool loads_sp = false;
	uint64_t jump = find_indirect_jump(binary, address, &loads_sp);
	struct instruction earlier;

	// Nothing says where the function starts, so each byte before the address is tried as the load of SP.
	for (uint64_t start = address - 1; jump && !loads_sp && jump - start <= AFTER_SWITCH_BYTES_MAX;
	     start--)
		if (instruction_decode(binary, start, &earlier) && loads_foreign_sp(&earlier) &&
		    earlier.decoded.operand_width == earlier.decoded.stack_width)
			return find_indirect_jump(binary, start, &loads_sp) == jump;
	return jump && loads_sp;
}
