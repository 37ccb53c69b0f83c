// SPDX-License-Identifier: MIT OR GPL-2.0-only
// What the programs read of a thread that differs between architectures.
#pragma once

#include "sources/bpf/program/state.h"

// As much of the saved registers as most programs need. All of arm64's would take over half of the 512 bytes
// that a program's stack may have.
struct user_state {
	uint64_t sp, ip;
	uint64_t goroutine; // The register in which Go code keeps its `g`.
	uint32_t arguments[2];
	int32_t syscall; // Negative after an interrupt or a fault.
	bool is_in_call, is_32_bit;
};

#ifdef __TARGET_ARCH_arm64
#include "sources/bpf/program/arch/machine_arm64.h"
#else
#include "sources/bpf/program/arch/machine_x86_64.h"
#endif

INLINE struct user_state user_state_of(struct task_struct *task)
{
	struct user_state state = {0};

	read_user_state(address_of((void *)bpf_task_pt_regs(task)), &state);
	return state;
}

INLINE bool call_keeps_stack(const struct user_state *state)
{
	int32_t number = state->syscall;

	return !state->is_32_bit && number != CALL_RT_SIGRETURN && number != CALL_EXECVE &&
	       number != CALL_EXIT && number != CALL_EXIT_GROUP && number != CALL_EXECVEAT;
}

INLINE uint64_t read_word(uint64_t address)
{
	uint64_t word = 0;

	// A failed read costs a page fault, so small numbers are not tried.
	if (address >= 0x10000 && !(address & 7) && !(address & IMPOSSIBLE_ADDRESS_BITS))
		bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}
