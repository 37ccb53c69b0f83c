// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The x86-64 part of machine.h.
#pragma once

static const uint64_t IMPOSSIBLE_ADDRESS_BITS = ~0ULL << 47;

enum {
	GO_THREAD_LOCAL_OFFSET = -8, // Of `g`, from the thread pointer.
	GO_KEEPS_FP = true,          // As it moves to the system stack.
};

// The system calls that replace the user stack, or never return.
enum { CALL_RT_SIGRETURN = 15, CALL_EXECVE = 59, CALL_EXIT = 60, CALL_EXIT_GROUP = 231, CALL_EXECVEAT = 322 };

// `address` is that of a task's saved registers.
__noinline int read_user_state(uint64_t address, struct user_state *state)
{
	struct saved_registers saved;

	if (!state)
		return 0;
	bpf_probe_read_kernel(&saved, sizeof(saved), (void *)address);
	*state = (struct user_state){.sp = saved.sp,
				     .ip = saved.ip,
				     .goroutine = saved.r14,
				     .arguments = {saved_argument(&saved, 0), saved_argument(&saved, 1)},
				     .syscall = (int32_t)saved.syscall,
				     .is_in_call = SAVED_IS_IN_CALL(&saved),
				     .is_32_bit = SAVED_IS_32_BIT(&saved)};
	return 0;
}

// Whether a thread whose call has returned this will still seem to be in it.
INLINE bool result_looks_pending(const struct saved_registers *saved, int64_t result)
{
	(void)saved;
	return result == RESULT_PENDING;
}

// The C library puts a thread's control block just above its stack.
INLINE uint64_t thread_pointer(struct task_struct *task)
{
	return task->thread.fsbase;
}

// A pthread_t is the thread pointer.
INLINE bool is_handle_of(struct task_struct *task, uint64_t handle)
{
	return handle == thread_pointer(task);
}

// The SP that the outermost signal on an alternate stack interrupted, or 0. The kernel aligns the saved
// floating-point state to 64 bytes below the stack's top, and puts a context that points to it below that.
__noinline uint64_t interrupted_sp(uint64_t top)
{
	enum { ALIGNMENT = 64, STATE_BYTES_MAX = 12288, POINTER_BELOW_STATE = 224, SP_BELOW_STATE = 288 };
	uint64_t state = top & -ALIGNMENT, word;

#pragma nounroll
	for (int i = 0; i < STATE_BYTES_MAX / ALIGNMENT; i++, state -= ALIGNMENT) {
		bpf_probe_read_user(&word, sizeof(word), (void *)(state - POINTER_BELOW_STATE));
		if (word != state)
			continue;
		bpf_probe_read_user(&word, sizeof(word), (void *)(state - SP_BELOW_STATE));
		return word;
	}
	return 0;
}

INLINE uint64_t go_register(const struct saved_registers *registers)
{
	return registers->r14;
}

// Where the kernel stack of a thread that is off the CPU ends.
INLINE uint64_t sleeping_kernel_sp(uint64_t task)
{
	return READ(struct task_struct, task, thread.sp);
}
