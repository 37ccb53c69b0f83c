// Decodes x86 instructions in a binary.
#include "unwind/arch/x86/decode.h"

bool instruction_decode(const struct binary *binary, uint64_t address, struct instruction *instruction)
{
	struct section code = binary_bytes_at_address(binary, address);
	bool narrow = is_32_bit_code(binary);
	ZydisDecoder decoder;

	if (!code.bytes ||
	    ZYAN_FAILED(ZydisDecoderInit(&decoder,
					 narrow ? ZYDIS_MACHINE_MODE_LEGACY_32 : ZYDIS_MACHINE_MODE_LONG_64,
					 narrow ? ZYDIS_STACK_WIDTH_32 : ZYDIS_STACK_WIDTH_64)) ||
	    ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code.bytes, code.size, &instruction->decoded,
					       instruction->operands)))
		return false;
	instruction->address = address;
	instruction->next_address = address + instruction->decoded.length;
	return true;
}

bool instruction_target(const struct instruction *instruction, uint64_t *target)
{
	const ZydisDecodedOperand *operand = &instruction->operands[0];

	if (operand->type != ZYDIS_OPERAND_TYPE_IMMEDIATE || !operand->imm.is_relative)
		return false;
	*target = instruction->next_address + operand->imm.value.u;
	return true;
}

static ZydisRegister widen(ZydisRegister part)
{
	if (part == ZYDIS_REGISTER_RIP)
		return part;
	return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
}

ZydisRegister operand_register(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? widen(operand->reg.value) : ZYDIS_REGISTER_NONE;
}

ZydisRegister operand_base(const ZydisDecodedOperand *operand)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.index != ZYDIS_REGISTER_NONE)
		return ZYDIS_REGISTER_NONE;
	return widen(operand->mem.base);
}

bool instruction_writes(const struct instruction *instruction, ZydisRegister whole_register)
{
	for (unsigned i = 0; i < instruction->decoded.operand_count; i++)
		if ((instruction->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) &&
		    operand_register(&instruction->operands[i]) == whole_register)
			return true;
	return false;
}

bool instruction_is_trap(const struct instruction *instruction)
{
	ZydisMnemonic mnemonic = instruction->decoded.mnemonic;

	return mnemonic == ZYDIS_MNEMONIC_HLT || mnemonic == ZYDIS_MNEMONIC_INT3 ||
	       mnemonic == ZYDIS_MNEMONIC_UD2;
}
