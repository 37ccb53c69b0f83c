// The few arm64 instructions that more than one module reads. Each is a 32-bit word, and a register is
// a number from 0 to 31. The encodings are those of the Arm Architecture Reference Manual, part C4.
#pragma once

#include <string.h>

#include "binary/binary.h"

enum { ARM64_INSTRUCTION_BYTES = 4 };

#define ARM64_NOP 0xd503201fU
#define ARM64_SVC 0xd4000001U // svc #0: a system call.

// False where the binary has no instruction at the ELF address.
static inline bool arm64_fetch(const struct binary *binary, uint64_t address, uint32_t *instruction)
{
	struct section code = binary_bytes_at_address(binary, address);

	if (address % ARM64_INSTRUCTION_BYTES || code.size < ARM64_INSTRUCTION_BYTES)
		return false;
	memcpy(instruction, code.bytes, ARM64_INSTRUCTION_BYTES);
	return true;
}

// The instruction at the address, or where there is none 0, which is a trap.
static inline uint32_t arm64_at(const struct binary *binary, uint64_t address)
{
	uint32_t instruction;

	return arm64_fetch(binary, address, &instruction) ? instruction : 0;
}

static inline uint32_t arm64_field(uint32_t instruction, unsigned lowest_bit, unsigned width)
{
	return instruction >> lowest_bit & ((1U << width) - 1);
}

static inline int64_t arm64_signed_field(uint32_t instruction, unsigned lowest_bit, unsigned width)
{
	int64_t sign = INT64_C(1) << (width - 1);

	return ((int64_t)arm64_field(instruction, lowest_bit, width) ^ sign) - sign;
}

// The register that most instructions write, load or store.
static inline unsigned arm64_destination(uint32_t instruction)
{
	return arm64_field(instruction, 0, 5);
}

// The first source, the base of an address, or the target of an indirect branch.
static inline unsigned arm64_source(uint32_t instruction)
{
	return arm64_field(instruction, 5, 5);
}

// nop, bti, and the signing and checking of return addresses, which older processors pass over.
static inline bool arm64_is_hint(uint32_t instruction)
{
	return (instruction & 0xfffff01f) == ARM64_NOP;
}

// adrp or adr at `address`, and the address that it forms.
static inline bool arm64_forms_address(uint32_t instruction, uint64_t address, uint64_t *formed)
{
	uint64_t distance =
		(uint64_t)arm64_signed_field(instruction, 5, 19) << 2 | arm64_field(instruction, 29, 2);

	*formed = instruction >> 31 ? (address & ~UINT64_C(0xfff)) + (distance << 12) : address + distance;
	return (instruction & 0x1f000000) == 0x10000000;
}

// A 64-bit add or sub of a constant, which `mov` to or from SP also is. Register 31 is SP.
static inline bool arm64_adds_constant(uint32_t instruction, int64_t *constant)
{
	int64_t size = (int64_t)arm64_field(instruction, 10, 12) << (12 * arm64_field(instruction, 22, 1));

	*constant = arm64_field(instruction, 30, 1) ? -size : size;
	return (instruction & 0xbf800000) == 0x91000000;
}

// ldr of 64 bits from the source register plus `offset`.
static inline bool arm64_loads_word(uint32_t instruction, uint64_t *offset)
{
	*offset = arm64_field(instruction, 10, 12) * sizeof(uint64_t);
	return (instruction & 0xffc00000) == 0xf9400000;
}

enum arm64_flow {
	ARM64_GOES_ON,
	ARM64_CALL,          // bl
	ARM64_JUMP,          // b
	ARM64_BRANCH,        // b.cond, cbz, cbnz, tbz and tbnz
	ARM64_INDIRECT_CALL, // blr, and its forms that authenticate
	ARM64_INDIRECT_JUMP, // br, likewise
	ARM64_RETURN,        // ret, retaa and retab
	ARM64_TRAP,          // brk, hlt and udf
};

// Where the instruction at `address` leads. `target` is 0 unless the instruction names it.
static inline enum arm64_flow arm64_flow_of(uint32_t instruction, uint64_t address, uint64_t *target)
{
	*target = 0;
	if ((instruction & 0x7c000000) == 0x14000000) {
		*target =
			address + (uint64_t)arm64_signed_field(instruction, 0, 26) * ARM64_INSTRUCTION_BYTES;
		return instruction >> 31 ? ARM64_CALL : ARM64_JUMP;
	}
	bool tests_bit = (instruction & 0x7e000000) == 0x36000000;

	if (tests_bit || (instruction & 0x7e000000) == 0x34000000 ||
	    (instruction & 0xff000000) == 0x54000000) {
		*target = address + (uint64_t)arm64_signed_field(instruction, 5, tests_bit ? 14 : 19) *
					    ARM64_INSTRUCTION_BYTES;
		return ARM64_BRANCH;
	}
	switch (instruction & 0xfefff000) {
	case 0xd61f0000:
		return ARM64_INDIRECT_JUMP;
	case 0xd63f0000:
		return ARM64_INDIRECT_CALL;
	case 0xd65f0000:
		return ARM64_RETURN;
	default:
		break;
	}
	return !(instruction >> 16) || (instruction & 0xffe0001f) == 0xd4200000 ||
			       (instruction & 0xffe0001f) == 0xd4400000
		       ? ARM64_TRAP
		       : ARM64_GOES_ON;
}
