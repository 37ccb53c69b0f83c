// The x86-64 registers of a thread in a ptrace stop.
#include "sources/poll/arch/stopped.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/user.h>

#include "sources/syscall.h"

enum {
	CODE_SEGMENT_32_BIT = 0x23,
	RESTART_UNLESS_HANDLED = 514, // ERESTARTNOHAND: still EINTR if a real signal's handler runs.
};

bool stopped_read_registers(int32_t tid, struct registers *registers)
{
	struct user_regs_struct saved;

	if (ptrace(PTRACE_GETREGS, tid, NULL, &saved) != 0)
		return false;
	*registers =
	        (struct registers){.value = {saved.rax, saved.rdx, saved.rcx, saved.rbx, saved.rsi, saved.rdi,
	                                     saved.rbp, saved.rsp, saved.r8, saved.r9, saved.r10, saved.r11,
	                                     saved.r12, saved.r13, saved.r14, saved.r15, saved.rip},
	                           .known = (1U << REGISTER_COUNT) - 1,
	                           .is_32_bit = saved.cs == CODE_SEGMENT_32_BIT};
	return true;
}

void stopped_restart_call(int32_t tid)
{
	struct user_regs_struct saved;

	if (ptrace(PTRACE_GETREGS, tid, NULL, &saved) != 0)
		return;

	bool is_32_bit = saved.cs == CODE_SEGMENT_32_BIT;
	const char *name = syscall_name((int32_t)saved.orig_rax, is_32_bit);

	// A close() that fails has still released the descriptor.
	if (name && (is_32_bit ? (int32_t)saved.rax : (int64_t)saved.rax) == -EINTR &&
	    strcmp(name, "close") != 0)
		ptrace(PTRACE_POKEUSER, tid, (void *)offsetof(struct user, regs.rax),
		       (void *)-(long)RESTART_UNLESS_HANDLED);
}
