// The arm64 registers of a thread in a ptrace stop.
//
// By the time of the stop, the kernel has forgotten that the thread was in a call, and has made up its mind
// about restarting it. So the instructions around PC tell where the thread is, and a restart is done by hand.
#include "sources/poll/arch/ptrace_registers.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "base/text.h"
#include "os/procfs.h"
#include "sources/arch/signal_context_arm64.h"
#include "sources/syscall.h"

enum { INSTRUCTION_BYTES = 4, NUMBER_REGISTER = 8, NO_SYSCALL = -1, GLIBC_CANCEL = 32, GLIBC_SET_ID = 33 };

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

// Faults, which interrupt no call, and glibc's own signals, which every threaded program catches.
static const uint64_t QUIET_SIGNALS = SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGABRT) |
				      SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGSEGV) |
				      SIGNAL_BIT(SIGSYS) | SIGNAL_BIT(GLIBC_CANCEL) |
				      SIGNAL_BIT(GLIBC_SET_ID);

static bool transfer(enum __ptrace_request request, int32_t tid, long set, void *bytes, size_t size)
{
	struct iovec part = {bytes, size};

	return ptrace(request, tid, (void *)set, &part) == 0 && part.iov_len == size;
}

static bool is_call_instruction(int32_t tid, uint64_t address)
{
	static const uint32_t SVC_0 = 0xd4000001;
	uint32_t word;

	return procfs_read_memory(tid, address, &word, sizeof(word)) == sizeof(word) && word == SVC_0;
}

// The result has taken its place in x0. The kernel has a copy, which procfs shows for a thread in a call.
static bool read_first_argument(int32_t tid, int32_t number, uint64_t *argument)
{
	struct procfs_syscall call;
	bool is_read = transfer(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, &number, sizeof(number)) &&
		       procfs_read_syscall(tid, tid, &call) && !call.running && call.number == number;

	transfer(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, &(int32_t){NO_SYSCALL}, sizeof(int32_t));
	*argument = is_read ? call.arguments[0] : 0;
	return is_read;
}

// Whether the registers are those of a signal's frame, which then still lies below SP.
static bool is_back_from_handler(int32_t tid, const struct user_regs_struct *saved)
{
	uint64_t top = (saved->sp & -(uint64_t)SIGNAL_CONTEXT_ALIGNMENT) - SIGNAL_FRAME_RECORD_BYTES;
	uint8_t below[SIGNAL_CONTEXT_BYTES_MOST];
	size_t size = sizeof(below), ip_offset = offsetof(struct signal_context, ip);
	struct signal_context context;

	// Near the stack's end there is less to read.
	while (size >= SIGNAL_CONTEXT_BYTES_LEAST && procfs_read_memory(tid, top - size, below, size) != size)
		size -= SIGNAL_CONTEXT_ALIGNMENT;
	for (size_t offset = 0; offset + SIGNAL_CONTEXT_BYTES_LEAST <= size;
	     offset += SIGNAL_CONTEXT_ALIGNMENT) {
		if (memcmp(below + offset + ip_offset, &saved->pc, sizeof(saved->pc)) != 0)
			continue;
		memcpy(&context, below + offset, sizeof(context));
		if (context.sp == saved->sp && !memcmp(context.x, saved->regs, sizeof(context.x)))
			return true;
	}
	return false;
}

// Whether the argument is a descriptor on which a stop makes this call fail.
static bool fits_call(int32_t tid, int32_t number, uint64_t argument)
{
	enum call_wait wait = syscall_waits_for(number, ARCHITECTURE_ARM64);
	bool is_for_ring = !strcmp(syscall_name(number, ARCHITECTURE_ARM64), "io_uring_enter");
	char name[32], link[32];

	snprintf(name, sizeof(name), "fd/%d", (int)argument);
	return wait != CALL_WAITS_FOR_NO_DESCRIPTOR && procfs_read_link(tid, tid, name, link, sizeof(link)) &&
	       starts_with(link, wait == CALL_WAITS_IN_EPOLL ? "anon_inode:[eventpoll]"
				 : is_for_ring               ? "anon_inode:[io_uring]"
							     : "socket:");
}

// The program must see the EINTR of a signal that it catches, whether the handler is about to run or has just
// returned. In the second case, the kernel's copy of the first argument is whatever the handler left in x0.
// The frame of a handler on an alternate stack cannot be found, so the argument must make sense too.
static bool may_restart(int32_t tid, int signal, const struct user_regs_struct *saved, uint64_t *argument)
{
	int32_t number = (int32_t)saved->regs[NUMBER_REGISTER];
	const char *name = syscall_name(number, ARCHITECTURE_ARM64);
	struct procfs_status status;

	// A close() that fails has still released the descriptor.
	if (!name || !strcmp(name, "close") || !procfs_read_status(tid, tid, &status))
		return false;

	uint64_t due = (status.pending_signals & ~status.blocked_signals) | (signal ? SIGNAL_BIT(signal) : 0);

	if (due & status.caught_signals || (status.caught_signals && is_back_from_handler(tid, saved)) ||
	    !read_first_argument(tid, number, argument))
		return false;
	return !(status.caught_signals & ~QUIET_SIGNALS) || fits_call(tid, number, *argument);
}

// Puts the thread back to just before its call. That includes its own signal mask in place of the one that
// epoll_pwait() was given, or a signal that comes now would be handled without ending the wait.
static bool restart(int32_t tid, int signal, struct user_regs_struct saved)
{
	uint64_t argument, mask;

	if (!may_restart(tid, signal, &saved, &argument) ||
	    ptrace(PTRACE_GETSIGMASK, tid, (void *)sizeof(mask), &mask) != 0)
		return false;
	saved.regs[0] = argument;
	saved.pc -= INSTRUCTION_BYTES;
	return transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS, &saved, sizeof(saved)) &&
	       ptrace(PTRACE_SETSIGMASK, tid, (void *)sizeof(mask), &mask) == 0;
}

static enum stop_context examine_call(int32_t tid, int signal, const struct user_regs_struct *saved)
{
	if (is_call_instruction(tid, saved->pc))
		return STOP_IN_WAIT;
	if (!is_call_instruction(tid, saved->pc - INSTRUCTION_BYTES))
		return STOP_IN_USER_CODE;
	return (int64_t)saved->regs[0] == -EINTR && restart(tid, signal, *saved) ? STOP_IN_WAIT
										 : STOP_AFTER_CALL;
}

bool stopped_examine(int32_t tid, int signal, struct registers *registers, enum stop_context *stopped_in)
{
	struct user_regs_struct saved;

	// A 32-bit thread's set is shorter.
	if (!transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, &saved, sizeof(saved)))
		return false;
	*registers = (struct registers){.architecture = ARCHITECTURE_ARM64};
	for (unsigned i = 0; i <= ARM64_LINK; i++)
		register_set(registers, arm64_register(i), saved.regs[i]);
	register_set(registers, REGISTER_SP, saved.sp);
	register_set(registers, REGISTER_IP, saved.pc);
	*stopped_in = examine_call(tid, signal, &saved);
	return true;
}
