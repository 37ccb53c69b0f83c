// SPDX-License-Identifier: MIT OR GPL-2.0-only
// A thread's user registers as the x86-64 kernel saves them on entry: its struct pt_regs.
#pragma once

struct saved_registers {
	uint64_t r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	int64_t syscall; // -1 after an interrupt or a fault.
	uint64_t ip, cs, flags, sp, ss;
};

enum {
	SAMPLED_REGISTER_WORDS = 21, // A sample's program sees them all.
	CODE_SEGMENT_32_BIT = 0x23,
	// The kernel keeps -ENOSYS in the result's register from a call's entry until it has the result.
	RESULT_PENDING = -38,
};

#define SAVED_IS_32_BIT(registers) (((registers)->cs & 0xffff) == CODE_SEGMENT_32_BIT)
#define SAVED_IS_IN_CALL(registers) ((registers)->syscall >= 0 && (int64_t)(registers)->ax == RESULT_PENDING)
#define SAVED_RESULT(registers)                                                                              \
	(SAVED_IS_32_BIT(registers) ? (int64_t)(int32_t)(registers)->ax : (int64_t)(registers)->ax)

static inline __attribute__((always_inline)) uint64_t saved_argument(const struct saved_registers *saved,
								     int index)
{
	bool narrow = SAVED_IS_32_BIT(saved);

	switch (index) {
	case 0:
		return narrow ? (uint32_t)saved->bx : saved->di;
	case 1:
		return narrow ? (uint32_t)saved->cx : saved->si;
	case 2:
		return narrow ? (uint32_t)saved->dx : saved->dx;
	case 3:
		return narrow ? (uint32_t)saved->si : saved->r10;
	case 4:
		return narrow ? (uint32_t)saved->di : saved->r8;
	default:
		return narrow ? (uint32_t)saved->bp : saved->r9;
	}
}
