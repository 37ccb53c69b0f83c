// Unwinds a function that copies SP to another register at its start, and returns through that copy.
#include "base/number.h"
#include "unwind/arch/x86/decode.h"
#include "unwind/arch/x86/reader.h"

// Bounds the decoding. OpenSSL's bn_gather5, the case that needs this, is well within it.
enum { FUNCTION_BYTES_MAX = 4096 };

// By our register numbers.
static const ZydisRegister names[] = {
	ZYDIS_REGISTER_RAX, ZYDIS_REGISTER_RDX, ZYDIS_REGISTER_RCX, ZYDIS_REGISTER_RBX,
	ZYDIS_REGISTER_RSI, ZYDIS_REGISTER_RDI, ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_RSP,
	ZYDIS_REGISTER_R8,  ZYDIS_REGISTER_R9,  ZYDIS_REGISTER_R10, ZYDIS_REGISTER_R11,
	ZYDIS_REGISTER_R12, ZYDIS_REGISTER_R13, ZYDIS_REGISTER_R14, ZYDIS_REGISTER_R15,
};

// Whether it is `mov %from, %to` or `lea (%from), %to`.
static bool copies(const struct instruction *instruction, ZydisRegister from, ZydisRegister to)
{
	const ZydisDecodedInstruction *decoded = &instruction->decoded;
	const ZydisDecodedOperand *source = &instruction->operands[1];

	if (decoded->operand_width != decoded->stack_width || !decoded->operand_count ||
	    operand_register(&instruction->operands[0]) != to)
		return false;
	if (decoded->mnemonic == ZYDIS_MNEMONIC_LEA)
		return operand_base(source) == from && !source->mem.disp.value;
	return decoded->mnemonic == ZYDIS_MNEMONIC_MOV && operand_register(source) == from;
}

// The register that the function's first instruction copies SP to, or REGISTER_SP.
static unsigned find_sp_copy(const struct binary *binary, uint64_t start, struct instruction *first)
{
	if (!instruction_decode(binary, start, first) ||
	    (first->decoded.mnemonic == ZYDIS_MNEMONIC_ENDBR64 &&
	     !instruction_decode(binary, first->next_address, first)))
		return REGISTER_SP;
	for (unsigned number = 0; number < COUNT_OF(names); number++)
		if (copies(first, ZYDIS_REGISTER_RSP, names[number]))
			return number;
	return REGISTER_SP;
}

static bool runs_other_code(const struct instruction *instruction, struct address_range body)
{
	ZydisInstructionCategory category = instruction->decoded.meta.category;
	uint64_t target;

	if (category == ZYDIS_CATEGORY_UNCOND_BR || category == ZYDIS_CATEGORY_COND_BR)
		return !instruction_target(instruction, &target) || target < body.start || target >= body.end;
	return category == ZYDIS_CATEGORY_CALL || category == ZYDIS_CATEGORY_SYSCALL ||
	       category == ZYDIS_CATEGORY_INTERRUPT;
}

uint64_t x86_correct_rules(const struct binary *binary, struct address_range function, uint64_t address,
			   struct rules *rules)
{
	struct instruction at;
	unsigned sp_copy = find_sp_copy(binary, function.start, &at);
	uint64_t moved_at = 0;
	bool restores = false;

	if (sp_copy == REGISTER_SP || !rules_are_frameless(rules) ||
	    function.end - function.start > FUNCTION_BYTES_MAX)
		return 0;
	struct address_range body = {at.next_address, function.end};

	*rules = rules_for_frame(sp_copy, sizeof(uint64_t), ARCHITECTURE_X86_64);
	while (at.next_address < function.end) {
		if (!instruction_decode(binary, at.next_address, &at) || runs_other_code(&at, body) ||
		    instruction_writes(&at, names[sp_copy]))
			return 0;
		if (at.decoded.meta.category == ZYDIS_CATEGORY_RET) {
			if (at.address == address)
				return 0;
			continue;
		}
		if (!moved_at && instruction_writes(&at, ZYDIS_REGISTER_RSP))
			moved_at = at.next_address;
		restores |= copies(&at, names[sp_copy], ZYDIS_REGISTER_RSP);
		for (unsigned number = 0; number < COUNT_OF(names); number++)
			if (number != REGISTER_SP &&
			    (number == sp_copy || instruction_writes(&at, names[number])))
				rules->registers[number].kind = REGISTER_RULE_UNDEFINED;
	}
	if (!restores || address < moved_at)
		return 0;
	// A table entry can hold further functions, which are entered without the copy.
	return x86_reach(binary, body.start, (struct address_range){address, address + 1}) == REACH_SURELY
		       ? moved_at
		       : 0;
}
