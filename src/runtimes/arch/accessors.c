// Follows x86-64 code in a straight line.
#include "runtimes/arch/accessors.h"

#include <Zydis/Zydis.h>

#include "base/number.h"

enum { FUNCTION_BYTES_MAX = 1024 };

struct function_reader {
	struct section code; // What is left of it.
	struct elf_range extent;
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static struct function_reader open_function(struct binary *binary, const char *name)
{
	struct function_reader reader = {0};

	if (interpreter_find_symbol(binary, name, false, &reader.extent)) {
		reader.code = binary_bytes_at_address(binary, reader.extent.start);
		reader.code.address = reader.extent.start;
		reader.code.size = MIN(reader.code.size,
				       MIN(reader.extent.end - reader.extent.start, FUNCTION_BYTES_MAX));
	}
	return reader;
}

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

struct accessor accessor_decode(struct binary *binary, const char *name)
{
	struct function_reader reader = open_function(binary, name);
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

uint64_t accessor_tail_call(struct binary *binary, const char *name)
{
	for (struct function_reader reader = open_function(binary, name); read_instruction(&reader);) {
		if (reader.instruction.mnemonic != ZYDIS_MNEMONIC_JMP ||
		    reader.operands[0].type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
			continue;
		uint64_t target = reader.code.address + reader.operands[0].imm.value.u;

		if (!elf_range_holds(reader.extent, target))
			return target;
	}
	return 0;
}
