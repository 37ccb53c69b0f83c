// The x86-64 registers of a thread in a ptrace stop.
#include "sources/poll/arch/ptrace_registers.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/user.h>

#include "sources/syscall.h"

enum {
	CODE_SEGMENT_32_BIT = 0x23,
	FIRST_RESTART = 512, // The kernel's own errors, which have it restart a call.
	LAST_RESTART = 516,
	RESTART_UNLESS_HANDLED = 514, // ERESTARTNOHAND: still EINTR if a real signal's handler runs.
};

bool stop_would_fail_call(const char *name)
{
	(void)name;
	return false;
}

static enum stop_context examine_call(int32_t tid, const struct user_regs_struct *saved,
				      enum architecture architecture)
{
	const char *name = syscall_name((int32_t)saved->orig_rax, architecture);
	int64_t result = architecture_is_32_bit(architecture) ? (int32_t)saved->rax : (int64_t)saved->rax;

	if (!name)
		return STOP_IN_USER_CODE;
	// A close() that fails has still released the descriptor.
	if (result != -EINTR || !strcmp(name, "close"))
		return result <= -FIRST_RESTART && result >= -LAST_RESTART ? STOP_IN_WAIT : STOP_AFTER_CALL;
	ptrace(PTRACE_POKEUSER, tid, (void *)offsetof(struct user, regs.rax),
	       (void *)-(long)RESTART_UNLESS_HANDLED);
	return STOP_IN_WAIT;
}

bool stopped_examine(int32_t tid, struct registers *registers, enum stop_context *stopped_in)
{
	struct user_regs_struct saved;

	if (ptrace(PTRACE_GETREGS, tid, NULL, &saved) != 0)
		return false;
	*registers =
		(struct registers){.value = {saved.rax, saved.rdx, saved.rcx, saved.rbx, saved.rsi, saved.rdi,
					     saved.rbp, saved.rsp, saved.r8, saved.r9, saved.r10, saved.r11,
					     saved.r12, saved.r13, saved.r14, saved.r15, saved.rip},
				   .known = all_registers(ARCHITECTURE_X86_64),
				   .architecture = native_architecture(saved.cs == CODE_SEGMENT_32_BIT)};
	*stopped_in = examine_call(tid, &saved, registers->architecture);
	return true;
}
