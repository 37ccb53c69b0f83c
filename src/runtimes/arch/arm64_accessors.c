// Follows arm64 code in a straight line.
#include "base/cleanup.h"
#include "binary/arch/arm64_code.h"
#include "model/arch/registers.h"
#include "runtimes/arch/accessors.h"

// `ubfx` with a width of 1. Otherwise 0.
static uint32_t extracted_bit(uint32_t instruction)
{
	uint32_t lowest = arm64_field(instruction, 16, 6), highest = arm64_field(instruction, 10, 6);

	return (instruction & 0x7f800000) == 0x53000000 && lowest == highest && lowest < 32
		       ? UINT32_C(1) << lowest
		       : 0;
}

struct accessor arm64_accessor_decode(struct section code)
{
	struct arm64_addresses addresses = {0};
	struct accessor found = {0};
	struct arm64_access access;
	uint64_t address, target;

	for (uint32_t instruction; arm64_take(&code, &instruction, &address);) {
		enum arm64_flow flow = arm64_flow_of(instruction, address, &target);
		uint64_t global = arm64_follow_addresses(&addresses, instruction, address);

		if (flow == ARM64_RETURN)
			return found;
		if (flow != ARM64_GOES_ON && flow != ARM64_BRANCH)
			break;
		if (!arm64_decode_access(instruction, &access))
			found.flag_mask = extracted_bit(instruction) ?: found.flag_mask;
		else if (!access.is_load || access.registers[0] == ARM64_FP)
			continue;
		else if (access.is_indexed || access.base == ARM64_SP || access.base == ARM64_FP)
			break; // It reads an array, or was not optimised and passes its values through the
			       // stack.
		else if (global)
			found.global = found.global ?: global;
		else
			found.offsets[0] = TAKE_AS(found.offsets[1], (int32_t)access.offset);
	}
	return (struct accessor){0};
}

uint64_t arm64_accessor_tail_call(struct section code, struct elf_range extent)
{
	uint64_t address, target;

	for (uint32_t instruction; arm64_take(&code, &instruction, &address);)
		if (arm64_flow_of(instruction, address, &target) == ARM64_JUMP &&
		    !elf_range_holds(extent, target))
			return target;
	return 0;
}
