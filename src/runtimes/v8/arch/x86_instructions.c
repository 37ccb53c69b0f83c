// Matches prologues and calls by their bytes, and decodes epilogues.
#include "runtimes/v8/arch/x86_instructions.h"

#include <Zydis/Zydis.h>
#include <string.h>

#include "runtimes/v8/arch/machine_code.h"

static const uint8_t prologue[] = {0x55, 0x48, 0x89, 0xe5};

struct instruction {
	ZydisDecodedInstruction decoded;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static bool decode(const uint8_t *code, size_t size, struct instruction *instruction)
{
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return ZYAN_SUCCESS(
		ZydisDecoderDecodeFull(&decoder, code, size, &instruction->decoded, instruction->operands));
}

size_t v8_find_prologue(const uint8_t *code, size_t size)
{
	const uint8_t *found = memmem(code, size, prologue, sizeof(prologue));

	return found ? (size_t)(found - code) : size;
}

bool v8_ends_with_call(const uint8_t before[V8_CALL_BYTES_MAX], uint64_t return_address, uint64_t *target)
{
	enum { DIRECT_CALL = 0xe8, DIRECT_CALL_BYTES = 5, INDIRECT_GROUP = 0xff };
	const uint8_t *end = before + V8_CALL_BYTES_MAX;
	struct instruction call;
	int32_t distance;

	*target = 0;
	for (size_t length = 2; length <= V8_CALL_BYTES_MAX; length++)
		if (*(end - length) == INDIRECT_GROUP && decode(end - length, length, &call) &&
		    call.decoded.length == length && call.decoded.mnemonic == ZYDIS_MNEMONIC_CALL)
			return true;
	memcpy(&distance, end - sizeof(distance), sizeof(distance));
	*target = return_address + (uint64_t)distance;
	return end[-DIRECT_CALL_BYTES] == DIRECT_CALL;
}

static bool names_register(const struct instruction *instruction, unsigned *number)
{
	static const uint8_t by_encoding[] = {REGISTER_AX, REGISTER_CX, REGISTER_DX, REGISTER_BX,
					      REGISTER_SP, REGISTER_FP, REGISTER_SI, REGISTER_DI};
	const ZydisDecodedOperand *operand = &instruction->operands[0];

	if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
	    ZydisRegisterGetClass(operand->reg.value) != ZYDIS_REGCLASS_GPR64)
		return false;
	*number = (unsigned)ZydisRegisterGetId(operand->reg.value);
	if (*number < sizeof(by_encoding))
		*number = by_encoding[*number];
	return true;
}

// And leaves the stack alone, unless its first operand is SP.
static bool goes_straight_on(const struct instruction *instruction)
{
	ZydisMnemonic mnemonic = instruction->decoded.mnemonic;
	ZydisInstructionCategory category = instruction->decoded.meta.category;

	return mnemonic == ZYDIS_MNEMONIC_CMP || mnemonic == ZYDIS_MNEMONIC_LEA ||
	       mnemonic == ZYDIS_MNEMONIC_MOV || category == ZYDIS_CATEGORY_CMOV ||
	       category == ZYDIS_CATEGORY_COND_BR;
}

// To drop its arguments, V8 pops the return address, moves SP, and pushes it again.
bool v8_find_return_place(const uint8_t code[V8_EPILOGUE_BYTES_MAX], struct v8_return_place *place)
{
	bool has_popped = false, has_pushed = false, has_moved_sp = false;
	struct instruction next;
	unsigned number, popped = 0;

	*place = (struct v8_return_place){.number = memcmp(code, prologue + 1, sizeof(prologue) - 1) == 0};
	if (place->number || memcmp(code, prologue, sizeof(prologue)) == 0)
		return true;
	for (size_t at = 0; decode(code + at, V8_EPILOGUE_BYTES_MAX - at, &next); at += next.decoded.length) {
		ZydisMnemonic mnemonic = next.decoded.mnemonic;
		bool has_register = names_register(&next, &number);

		if (mnemonic == ZYDIS_MNEMONIC_RET)
			return has_pushed || !(has_popped || has_moved_sp);
		if (has_pushed || (has_register && number == REGISTER_FP))
			return false;
		if (mnemonic == ZYDIS_MNEMONIC_POP && has_register && !has_popped) {
			has_popped = true;
			popped = number;
		} else if (mnemonic == ZYDIS_MNEMONIC_PUSH && has_register &&
			   (!has_popped || popped == number)) {
			has_pushed = true;
			*place = (struct v8_return_place){!has_popped, has_popped ? 0 : number};
		} else if (!goes_straight_on(&next)) {
			return false;
		}
		has_moved_sp |= has_register && number == REGISTER_SP;
	}
	return false;
}

static bool find_loaded_address(const uint8_t *code, size_t size, uint64_t address, uint64_t *loaded)
{
	struct instruction next;

	for (size_t at = 0; code && decode(code + at, size - at, &next); at += next.decoded.length) {
		const ZydisDecodedOperand *source = &next.operands[1];

		if (next.decoded.operand_count_visible < 2 || source->type != ZYDIS_OPERAND_TYPE_MEMORY)
			continue;
		*loaded = (uint64_t)source->mem.disp.value;
		if (source->mem.base == ZYDIS_REGISTER_RIP)
			*loaded += address + at + next.decoded.length;
		if (source->mem.base == ZYDIS_REGISTER_RIP || source->mem.base == ZYDIS_REGISTER_NONE)
			return true;
	}
	return false;
}

const struct v8_machine_code v8_x86_code = {
	.closure_register = V8_CLOSURE_REGISTER,
	.builtin_alignment = 64,
	.address_bits = 47,
	.find_prologue = v8_find_prologue,
	.find_loaded_address = find_loaded_address,
};
