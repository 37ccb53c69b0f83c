// SPDX-License-Identifier: MIT OR GPL-2.0-only
// A thread's user registers as the arm64 kernel saves them on entry: the start of its struct pt_regs.
#pragma once

struct saved_registers {
	uint64_t x[31], sp, ip, processor_state;
	uint64_t first_argument; // x0 as the call began. Its result takes that register.
	int32_t syscall;         // -1 after an interrupt or a fault, and while a signal is delivered.
	uint32_t unused;
};

enum {
	SAMPLED_REGISTER_WORDS = 34, // A sample's program sees only those up to `processor_state`.
	PROCESSOR_STATE_32_BIT = 0x10,
};

#define SAVED_IS_32_BIT(registers) (((registers)->processor_state & PROCESSOR_STATE_32_BIT) != 0)
// The kernel keeps the number until the thread is back in user code. But x0 changes as the call returns,
// unless the result equals the first argument, and an exec clears the register that held the number.
#define SAVED_IS_IN_CALL(registers)                                                                          \
	((registers)->syscall >= 0 && (registers)->x[0] == (registers)->first_argument &&                    \
	 (int32_t)(SAVED_IS_32_BIT(registers) ? (registers)->x[7] : (registers)->x[8]) ==                    \
		 (registers)->syscall)
#define SAVED_RESULT(registers)                                                                              \
	(SAVED_IS_32_BIT(registers) ? (int64_t)(int32_t)(registers)->x[0] : (int64_t)(registers)->x[0])

static inline __attribute__((always_inline)) uint64_t saved_argument(const struct saved_registers *saved,
								     int index)
{
	uint64_t value = saved->first_argument;

#ifdef __bpf__
#pragma unroll // The verifier wants constant offsets.
#endif
	for (int i = 1; i < 6; i++)
		value = index == i ? saved->x[i] : value;
	return SAVED_IS_32_BIT(saved) ? (uint32_t)value : value;
}
