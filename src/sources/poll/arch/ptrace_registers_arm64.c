// The arm64 registers of a thread in a ptrace stop.
//
// By the time of the stop, the kernel has forgotten that the thread was in a call, and has moved PC back if
// it will restart one. So the instructions around PC tell where the thread is.
#include "sources/poll/arch/ptrace_registers.h"

#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "base/number.h"
#include "base/text.h"
#include "binary/arch/arm64_instruction.h"
#include "os/procfs.h"

// The kernel's struct user_pt_regs.
struct stopped_registers {
	uint64_t x[31], sp, pc, processor_state;
};

// A call that has failed cannot be made again: its result has taken the place of its first argument.
bool stop_would_fail_call(const char *name)
{
	static const char *const prefixes[] = {"epoll_pwait", "io_getevents",    "io_uring_enter",
					       "semop",       "rt_sigtimedwait", "semtimedop"};

	for (size_t i = 0; name && i < COUNT_OF(prefixes); i++)
		if (starts_with(name, prefixes[i]))
			return true;
	return false;
}

static bool is_call_instruction(int32_t tid, uint64_t address)
{
	uint32_t word;

	return procfs_read_memory(tid, address, &word, sizeof(word)) == sizeof(word) && word == ARM64_SVC;
}

static enum stop_context examine_call(int32_t tid, const struct stopped_registers *saved)
{
	if (is_call_instruction(tid, saved->pc))
		return STOP_IN_WAIT;
	if (!is_call_instruction(tid, saved->pc - ARM64_INSTRUCTION_BYTES))
		return STOP_IN_USER_CODE;
	return (int64_t)saved->x[0] == -EINTR ? STOP_IN_WAIT : STOP_AFTER_CALL;
}

bool stopped_examine(int32_t tid, struct registers *registers, enum stop_context *stopped_in)
{
	struct stopped_registers saved;
	struct iovec part = {&saved, sizeof(saved)};

	// A 32-bit thread's set is shorter.
	if (ptrace(PTRACE_GETREGSET, tid, (void *)NT_PRSTATUS, &part) != 0 || part.iov_len != sizeof(saved))
		return false;
	*registers = (struct registers){.architecture = ARCHITECTURE_ARM64};
	for (unsigned i = 0; i <= ARM64_LINK; i++)
		register_set(registers, arm64_register(i), saved.x[i]);
	register_set(registers, REGISTER_SP, saved.sp);
	register_set(registers, REGISTER_IP, saved.pc);
	*stopped_in = examine_call(tid, &saved);
	return true;
}
