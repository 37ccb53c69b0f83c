// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The arm64 part of machine.h.
#pragma once

#include "sources/arch/signal_context_arm64.h"

// A user address has at most 52 bits, and may have a tag in its top byte.
static const uint64_t IMPOSSIBLE_ADDRESS_BITS = 0xfULL << 52;

enum {
	GO_THREAD_LOCAL_OFFSET = 16, // Of `g`, from the thread pointer. Go keeps it there only with cgo.
	GO_REGISTER = 28,
	GO_KEEPS_FP = false, // As it moves to the system stack.
};

// The system calls that replace the user stack, or never return.
enum {
	CALL_EXIT = 93,
	CALL_EXIT_GROUP = 94,
	CALL_RT_SIGRETURN = 139,
	CALL_EXECVE = 221,
	CALL_EXECVEAT = 281
};

// `address` is that of a task's saved registers.
__noinline int read_user_state(uint64_t address, struct user_state *state)
{
	const struct saved_registers *all = (void *)address;
	struct {
		uint64_t x[9], goroutine, frame_record[2], sp, ip, processor_state, first_argument;
		int32_t syscall;
	} saved;

	if (!state)
		return 0;
	bpf_probe_read_kernel(saved.x, sizeof(saved.x), all->x);
	bpf_probe_read_kernel(&saved.goroutine, sizeof(saved) - sizeof(saved.x), &all->x[GO_REGISTER]);
	*state = (struct user_state){.sp = saved.sp,
				     .ip = saved.ip,
				     .goroutine = saved.goroutine,
				     .arguments = {saved.first_argument, saved.x[1]},
				     .syscall = saved.syscall,
				     .is_in_call = SAVED_IS_IN_CALL(&saved),
				     .is_32_bit = SAVED_IS_32_BIT(&saved)};
	return 0;
}

// Whether a thread whose call has returned this will still seem to be in it.
INLINE bool result_looks_pending(const struct saved_registers *saved, int64_t result)
{
	return (uint64_t)result == kernel_word((uint64_t)&saved->first_argument);
}

// The C library puts a thread's control block just above its stack. A program sets this register without the
// kernel, which knows it only for a thread that it has created with one, or has since switched away from.
INLINE uint64_t thread_pointer(struct task_struct *task)
{
	return task->thread.uw.tp_value;
}

// A pthread_t is the address of a descriptor that ends at the thread pointer. glibc's also holds the word
// that the kernel clears at the thread's exit, which is known from a program's start.
INLINE bool is_handle_of(struct task_struct *task, uint64_t handle)
{
	enum { DESCRIPTOR_BYTES_MAX = 2560 }; // glibc 2.36's takes 1,856, and musl's 200.

	return thread_pointer(task) - handle < DESCRIPTOR_BYTES_MAX ||
	       (uint64_t)BPF_CORE_READ(task, clear_child_tid) - handle < DESCRIPTOR_BYTES_MAX;
}

// The SP that the outermost signal on an alternate stack interrupted, or 0. Its context describes that stack.
__noinline uint64_t interrupted_sp(uint64_t top)
{
	uint64_t end = (top & -SIGNAL_CONTEXT_ALIGNMENT) - SIGNAL_FRAME_RECORD_BYTES, stack[3], sp;

#pragma nounroll
	for (int size = SIGNAL_CONTEXT_BYTES_LEAST; size <= SIGNAL_CONTEXT_BYTES_MOST;
	     size += SIGNAL_CONTEXT_ALIGNMENT) {
		const struct signal_context *context = (void *)(end - size);

		if (bpf_probe_read_user(stack, sizeof(stack), &context->stack_start))
			break;
		if (stack[0] + stack[2] != top || !stack[0] || !stack[2])
			continue;
		bpf_probe_read_user(&sp, sizeof(sp), &context->sp);
		return sp;
	}
	return 0;
}

INLINE uint64_t go_register(const struct saved_registers *registers)
{
	return registers->x[GO_REGISTER];
}

// Where the kernel stack of a thread that is off the CPU ends.
INLINE uint64_t sleeping_kernel_sp(uint64_t task)
{
	return READ(struct task_struct, task, thread.cpu_context.sp);
}
