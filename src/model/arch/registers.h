// The x86-64 user registers that unwinding needs, in DWARF's numbering.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum register_number {
	REGISTER_AX,
	REGISTER_DX,
	REGISTER_CX,
	REGISTER_BX,
	REGISTER_SI,
	REGISTER_DI,
	REGISTER_FP,
	REGISTER_SP,
	REGISTER_R8,
	REGISTER_R9,
	REGISTER_R10,
	REGISTER_R11,
	REGISTER_R12,
	REGISTER_R13,
	REGISTER_R14,
	REGISTER_R15,
	REGISTER_IP,
	REGISTER_COUNT,
};

// Bytes below SP that a function may use, and where an epilogue's popped registers still lie.
enum { RED_ZONE_BYTES = 128 };

struct registers {
	uint64_t value[REGISTER_COUNT];
	uint32_t known; // A bit for each register. procfs, for one, gives only SP and IP.
	bool is_32_bit; // A 32-bit process's registers lie in the slots of their 64-bit namesakes.
};

static inline bool register_is_known(const struct registers *registers, unsigned number)
{
	return number < REGISTER_COUNT && (registers->known >> number & 1);
}

static inline void register_set(struct registers *registers, unsigned number, uint64_t value)
{
	registers->value[number] = value;
	registers->known |= 1U << number;
}
