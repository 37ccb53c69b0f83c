// Decodes by the groups of encodings in the Arm Architecture Reference Manual, part C4.
#include "unwind/arch/arm64/decode.h"

static bool is_load_or_store(uint32_t instruction)
{
	return (instruction & 0x0a000000) == 0x08000000;
}

static bool moves_vectors(uint32_t instruction)
{
	return arm64_field(instruction, 26, 1);
}

static bool access_may_write(uint32_t instruction, unsigned number)
{
	struct arm64_access access;
	bool is_known = arm64_decode_access(instruction, &access);
	bool is_pair = (instruction & 0x3a000000) == 0x28000000,
	     is_exclusive = (instruction & 0x3f000000) == 0x08000000;
	bool steps_through_vectors =
		(instruction & 0xbe800000) == 0x0c800000; // ld1 and its like, with a step

	if (access.base == number && (is_known ? access.base_change != 0 : steps_through_vectors))
		return true;
	if (number == ARM64_SP || moves_vectors(instruction) || (is_known && !access.is_load))
		return false;
	return arm64_destination(instruction) == number ||
	       ((is_pair || is_exclusive) && arm64_field(instruction, 10, 5) == number) ||
	       (is_exclusive && arm64_field(instruction, 16, 5) == number);
}

// In other instructions, a destination of 31 discards the result.
static bool can_name_sp(uint32_t instruction)
{
	return (instruction & 0x3f000000) == 0x11000000 || // add, sub
	       (instruction & 0x3fe00000) == 0x0b200000 || // of a register
	       ((instruction & 0x1f800000) == 0x12000000 &&
		arm64_field(instruction, 29, 2) != 3) || // and, orr, eor
	       (instruction & 0xffa0f000) == 0x04205000; // addvl, addpl
}

static bool has_general_destination(uint32_t instruction)
{
	bool is_comparison =
		(instruction & 0x1fe00000) == 0x1a400000; // ccmp and ccmn keep flags in that field.

	return (instruction & 0x1c000000) == 0x10000000 ||                     // With a constant
	       ((instruction & 0x0e000000) == 0x0a000000 && !is_comparison) || // On registers
	       (instruction & 0xfff00000) == 0xd5300000 ||                     // mrs
	       (instruction & 0x5f20fc00) == 0x1e200000 ||                     // To or from floating point
	       (instruction & 0xbfe0ec00) == 0x0e002c00;                       // smov, umov
}

bool arm64_may_write(uint32_t instruction, unsigned number)
{
	if (is_load_or_store(instruction))
		return access_may_write(instruction, number);
	return arm64_destination(instruction) == number &&
	       (number == ARM64_SP ? can_name_sp(instruction) : has_general_destination(instruction));
}

bool arm64_moves_sp_by_register(uint32_t instruction, unsigned *number, int *sign)
{
	*number = arm64_field(instruction, 16, 5);
	*sign = arm64_field(instruction, 30, 1) ? -1 : 1;
	return (instruction & 0xbfe0ffff) == 0x8b2063ff;
}
