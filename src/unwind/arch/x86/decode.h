// x86 instructions, decoded by Zydis. Only for the files of this folder.
#pragma once

#include <Zydis/Zydis.h>

#include "binary/binary.h"

struct instruction {
	uint64_t address, next_address;
	ZydisDecodedInstruction decoded;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static inline bool is_32_bit_code(const struct binary *binary)
{
	return binary_architecture(binary) == ARCHITECTURE_X86;
}

bool instruction_decode(const struct binary *binary, uint64_t address, struct instruction *instruction);
// Where a direct call or jump leads.
bool instruction_target(const struct instruction *instruction, uint64_t *target);
// The 64-bit register that the operand is, or is part of; ZYDIS_REGISTER_NONE for another kind of operand.
ZydisRegister operand_register(const ZydisDecodedOperand *operand);
// The 64-bit register that a memory operand is a constant distance from, or ZYDIS_REGISTER_NONE.
ZydisRegister operand_base(const ZydisDecodedOperand *operand);
bool instruction_writes(const struct instruction *instruction, ZydisRegister whole_register);
// Whether it is one that compilers and assembly put where execution never comes.
bool instruction_is_trap(const struct instruction *instruction);
