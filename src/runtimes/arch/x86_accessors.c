// Follows x86-64 code in a straight line.
#include <Zydis/Zydis.h>

#include "base/number.h"
#include "runtimes/arch/accessors.h"

struct function_reader {
	struct section code; // What is left of it.
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

// Afterwards `code.address` is that of the next instruction, from which relative addresses count.
static bool read_instruction(struct function_reader *reader)
{
	ZydisDecoder decoder;

	if (!reader->code.size ||
	    ZYAN_FAILED(ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64)) ||
	    ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, reader->code.bytes, reader->code.size,
					       &reader->instruction, reader->operands)))
		return false;
	reader->code.bytes += reader->instruction.length;
	reader->code.address += reader->instruction.length;
	reader->code.size -= reader->instruction.length;
	return true;
}

struct accessor x86_accessor_decode(struct section code)
{
	struct function_reader reader = {.code = code};
	struct accessor found = {0};
	uint64_t shift = 0;

	while (read_instruction(&reader)) {
		ZydisMnemonic mnemonic = reader.instruction.mnemonic;
		const ZydisDecodedOperand *source = &reader.operands[1];

		if (mnemonic == ZYDIS_MNEMONIC_RET)
			return found;
		if (mnemonic == ZYDIS_MNEMONIC_CALL || mnemonic == ZYDIS_MNEMONIC_JMP)
			break;
		if (reader.instruction.operand_count_visible != 2)
			continue;
		if (source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
			if (mnemonic == ZYDIS_MNEMONIC_SHR)
				shift = source->imm.value.u;
			else if (mnemonic == ZYDIS_MNEMONIC_AND && source->imm.value.u == 1 && shift < 32)
				found.flag_mask = UINT32_C(1) << shift;
		} else if (source->type != ZYDIS_OPERAND_TYPE_MEMORY) {
			continue;
		} else if (source->mem.base == ZYDIS_REGISTER_RIP) {
			found.global = found.global ?: reader.code.address + source->mem.disp.value;
		} else if (source->mem.base == ZYDIS_REGISTER_RSP || source->mem.base == ZYDIS_REGISTER_RBP) {
			break; // It was not optimised, and passes its values through the stack.
		} else {
			found.offsets[0] = TAKE_AS(found.offsets[1], (int32_t)source->mem.disp.value);
		}
	}
	return (struct accessor){0};
}

uint64_t x86_accessor_tail_call(struct section code, struct elf_range extent)
{
	for (struct function_reader reader = {.code = code}; read_instruction(&reader);) {
		if (reader.instruction.mnemonic != ZYDIS_MNEMONIC_JMP ||
		    reader.operands[0].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
			continue;
		uint64_t target = reader.code.address + reader.operands[0].imm.value.u;

		if (!elf_range_holds(extent, target))
			return target;
	}
	return 0;
}
