// The user registers that unwinding needs. FP, SP and IP have the same slots on every architecture.
#pragma once

#include <stdint.h>

#include "base/architecture.h"

// x86-64's registers lie in DWARF's order, and a 32-bit process's in the slots of their 64-bit namesakes.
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
	X86_REGISTER_COUNT,
	REGISTER_LINK = 30, // arm64's x30.
	REGISTER_COUNT = 33,
};

// arm64's registers as its instructions, DWARF and perf number them: x0 to x30, then these two.
enum { ARM64_FP = 29, ARM64_LINK = 30, ARM64_SP = 31, ARM64_PC = 32 };

// The slot of such a register is its number, except that FP, SP and PC trade places with x6, x7 and x16.
static inline unsigned arm64_register(unsigned number)
{
	switch (number) {
	case ARM64_FP:
		return REGISTER_FP;
	case ARM64_SP:
		return REGISTER_SP;
	case ARM64_PC:
		return REGISTER_IP;
	case REGISTER_FP:
		return ARM64_FP;
	case REGISTER_SP:
		return ARM64_SP;
	case REGISTER_IP:
		return ARM64_PC;
	default:
		return number;
	}
}

// How many of the slots, from the first, the architecture uses.
static inline unsigned register_count(enum architecture architecture)
{
	return has_link_register(architecture) ? REGISTER_COUNT : X86_REGISTER_COUNT;
}

// Bytes below SP that an x86-64 function may use, and where any epilogue's restored registers still lie.
enum { RED_ZONE_BYTES = 128 };

struct registers {
	uint64_t known; // A bit for each register. procfs, for one, gives only SP and IP.
	enum architecture architecture;
	uint64_t value[REGISTER_COUNT];
};

// The value of `known` where all are.
static inline uint64_t all_registers(enum architecture architecture)
{
	return (UINT64_C(1) << register_count(architecture)) - 1;
}

static inline bool register_is_known(const struct registers *registers, unsigned number)
{
	return number < REGISTER_COUNT && (registers->known >> number & 1);
}

static inline void register_set(struct registers *registers, unsigned number, uint64_t value)
{
	registers->value[number] = value;
	registers->known |= UINT64_C(1) << number;
}

static inline void register_forget(struct registers *registers, unsigned number)
{
	registers->known &= ~(UINT64_C(1) << number);
}
