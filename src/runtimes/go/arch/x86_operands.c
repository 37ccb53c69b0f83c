// Looks for x86-64's operands that are relative to RIP.
#include <string.h>

#include "runtimes/go/arch/operands.h"

enum {
	INSTRUCTION_BYTES = 7, // REX, opcode, ModRM and a 32-bit displacement.
	REX_W = 0x48,
	REX_R = 0x04,
	OPCODE_LOAD = 0x8b,
	OPCODE_LEA = 0x8d,
	MODRM_RIP = 0x05,
	MODRM_REGISTER = 0x38,
};

// 0 unless such an instruction lies at the offset.
static uint64_t operand_at(struct section code, size_t offset, uint8_t opcode, bool into_rax)
{
	const uint8_t *bytes = code.bytes + offset;
	int32_t displacement;

	if ((bytes[0] & ~(into_rax ? 0 : REX_R)) != REX_W || bytes[1] != opcode ||
	    (bytes[2] & ~(into_rax ? 0 : MODRM_REGISTER)) != MODRM_RIP)
		return 0;
	memcpy(&displacement, bytes + 3, sizeof(displacement));
	return code.address + offset + INSTRUCTION_BYTES + (uint64_t)(int64_t)displacement;
}

static bool loads(struct section code, uint64_t address)
{
	for (size_t offset = 0; offset + INSTRUCTION_BYTES <= code.size; offset++)
		if (operand_at(code, offset, OPCODE_LOAD, false) == address)
			return true;
	return false;
}

static uint64_t loaded_slice(struct section code)
{
	uint64_t found = 0;

	for (size_t offset = 0; offset + INSTRUCTION_BYTES <= code.size; offset++) {
		uint64_t address = operand_at(code, offset, OPCODE_LOAD, false);

		if (!address || address == found || !loads(code, address + sizeof(uint64_t)))
			continue;
		if (found)
			return 0;
		found = address;
	}
	return found;
}

static uint64_t first_argument(struct section code)
{
	uint64_t found = 0;

	for (size_t offset = 0; !found && offset + INSTRUCTION_BYTES <= code.size; offset++)
		found = operand_at(code, offset, OPCODE_LEA, true);
	return found;
}

const struct go_operand_finder go_x86_operands = {loaded_slice, first_argument};
