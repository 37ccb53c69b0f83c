// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Where the current thread's stacks end on x86-64, found without its mappings.
#pragma once

#include "sources/bpf/program/state.h"

enum {
	RED_ZONE_BYTES = 128,
	STACK_REACH_BYTES = 1 << 27, // Farther than this below a stack's top, an address is on another stack.
};

struct range {
	uint64_t start, end;
};

INLINE uint64_t read_word(uint64_t address)
{
	uint64_t word = 0;

	// A failed read costs a page fault, so small numbers are not tried.
	if (address >= 0x10000 && !(address & 7) && !(address >> 47))
		bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

INLINE bool is_below(uint64_t sp, uint64_t top)
{
	return sp <= top && top - sp < STACK_REACH_BYTES;
}

// The C library puts a thread's control block just above its stack.
INLINE uint64_t thread_pointer(struct task_struct *task)
{
	return task->thread.fsbase;
}

// The SP that the outermost signal on an alternate stack interrupted, or 0. The kernel aligns the saved
// floating-point state to 64 bytes below the stack's top, and puts a context that points to it below that.
__noinline uint64_t interrupted_sp(uint64_t top)
{
	enum { ALIGNMENT = 64, STATE_BYTES_MAX = 12288, POINTER_BELOW_STATE = 224, SP_BELOW_STATE = 288 };
	uint64_t state = top & -ALIGNMENT;

#pragma nounroll
	for (int i = 0; i < STATE_BYTES_MAX / ALIGNMENT; i++, state -= ALIGNMENT) {
		uint64_t pointer;

		bpf_probe_read_user(&pointer, sizeof(pointer), (void *)(state - POINTER_BELOW_STATE));
		if (pointer == state)
			return read_word(state - SP_BELOW_STATE);
	}
	return 0;
}

// Go's `g` begins with its stack's bounds, and links to its thread's `m`, which begins with the `g` of the
// thread's own stack. These offsets hold in every release since 1.4.
enum { G_STACK_LOW = 0, G_STACK_HIGH = 8, G_M = 48, G_SAVED_SP = 56 };

INLINE uint64_t go_thread_of(uint64_t g)
{
	uint64_t m = g >= 0x10000 ? read_word(g + G_M) : 0;
	uint64_t g0 = read_word(m);

	return g0 && g0 != m && read_word(g0 + G_M) == m &&
			       read_word(g0 + G_STACK_LOW) < read_word(g0 + G_STACK_HIGH)
		       ? m
		       : 0;
}

// The thread's `m` if it runs Go, else 0. Go keeps `g` in the word below the thread pointer, and in R14.
__noinline uint64_t go_thread(uint64_t pointer, uint64_t r14)
{
	return go_thread_of(read_word(pointer - 8)) ?: go_thread_of(r14);
}

// The goroutine that an `m` is running, or 0. Its offset varies with the release.
__noinline uint64_t go_current(uint64_t m)
{
	enum { FIRST_OFFSET = 176, LAST_OFFSET = 208 };
	uint64_t g0 = read_word(m);

#pragma nounroll
	for (int offset = FIRST_OFFSET; offset <= LAST_OFFSET; offset += 8) {
		uint64_t g = read_word(m + offset);

		if (g && g != g0 && read_word(g + G_M) == m)
			return g;
	}
	return 0;
}

INLINE struct range go_stack(uint64_t g)
{
	return g ? (struct range){read_word(g + G_STACK_LOW), read_word(g + G_STACK_HIGH)}
		 : (struct range){0};
}

// The part of a goroutine's stack that may be in use while its thread is on another stack.
INLINE struct range go_suspended_stack(uint64_t g)
{
	enum { WHOLE_BYTES = 32768, MARGIN_BYTES = 4096 }; // A call into the vDSO does not save SP.
	struct range stack = go_stack(g);
	uint64_t saved_sp = read_word(g + G_SAVED_SP);

	if (stack.end - stack.start > WHOLE_BYTES && saved_sp > stack.start + MARGIN_BYTES &&
	    saved_sp < stack.end)
		stack.start = saved_sp - MARGIN_BYTES;
	return stack;
}

INLINE uint64_t go_register(const struct saved_registers *registers)
{
	return registers->r14;
}

INLINE bool call_keeps_stack(const struct saved_registers *registers)
{
	enum { RT_SIGRETURN = 15, EXECVE = 59, EXIT = 60, EXIT_GROUP = 231, EXECVEAT = 322 };
	int64_t number = registers->syscall;

	return !SAVED_IS_32_BIT(registers) && number != RT_SIGRETURN && number != EXECVE && number != EXIT &&
	       number != EXIT_GROUP && number != EXECVEAT;
}

// Where the kernel stack of a thread that is off the CPU ends.
INLINE uint64_t sleeping_kernel_sp(uint64_t task)
{
	return READ(struct task_struct, task, thread.sp);
}
