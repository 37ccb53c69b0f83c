// A ptraced program.
#include "support/tracee.h"

#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "base/number.h"
#include "model/options.h"
#include "os/procfs.h"

static bool wait_for_stop(struct tracee *tracee, int *status)
{
	if (waitpid(tracee->pid, status, 0) < 0 || !WIFSTOPPED(*status)) {
		tracee->pid = 0;
		return false;
	}
	if (WSTOPSIG(*status) != SIGTRAP && WSTOPSIG(*status) != SIGSTOP)
		tracee->pending_signal = WSTOPSIG(*status);
	return true;
}

static bool resume(struct tracee *tracee, enum __ptrace_request how)
{
	return ptrace(how, tracee->pid, 0, (long)TAKE_AS(tracee->pending_signal, 0)) == 0;
}

bool tracee_start(struct tracee *tracee, char **command)
{
	int status;

	*tracee = (struct tracee){.machine = machine_new(&(struct machine_options){.live = true}),
				  .bytes = allocate(STACK_COPY_MAX, 1),
				  .pid = fork()};
	if (tracee->pid == 0) {
		dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
		raise(SIGSTOP);
		execvp(command[0], command);
		_exit(127);
	}
	if (tracee->pid < 0 || waitpid(tracee->pid, &status, WUNTRACED) < 0 ||
	    ptrace(PTRACE_SEIZE, tracee->pid, 0, PTRACE_O_EXITKILL | PTRACE_O_TRACEEXEC) != 0)
		return false;
	kill(tracee->pid, SIGCONT);
	while (wait_for_stop(tracee, &status))
		if (status >> 16 == PTRACE_EVENT_EXEC || !resume(tracee, PTRACE_CONT))
			return status >> 16 == PTRACE_EVENT_EXEC;
	return false;
}

bool tracee_run_for(struct tracee *tracee, unsigned microseconds)
{
	int status;

	resume(tracee, PTRACE_CONT);
	tracee->has_run_freely = true;
	usleep(microseconds);
	ptrace(PTRACE_INTERRUPT, tracee->pid, 0, 0);
	return wait_for_stop(tracee, &status);
}

bool tracee_step(struct tracee *tracee)
{
	int status;

	resume(tracee, PTRACE_SINGLESTEP);
	return wait_for_stop(tracee, &status);
}

static void read_mappings(struct tracee *tracee)
{
	AUTO_FREE char *maps = procfs_read_maps(tracee->pid);
	struct procfs_map map;

	if (!maps || (tracee->maps && strcmp(maps, tracee->maps) == 0))
		return;
	free(tracee->maps);
	tracee->maps = copy_string(maps);
	tracee->maps_version++;
	machine_exec(tracee->machine, tracee->pid);
	for (char *text = maps; procfs_next_map(&text, &map);)
		if (map.executable)
			machine_map(tracee->machine, tracee->pid,
				    &(struct mapping_report){map.start, map.end - map.start, map.file_offset,
							     map.device, map.inode, .path = map.path});
}

static struct registers unpack(const struct user_regs_struct *r)
{
#ifdef __aarch64__
	struct registers registers = {.architecture = ARCHITECTURE_ARM64};

	for (unsigned number = 0; number < ARM64_SP; number++)
		register_set(&registers, arm64_register(number), r->regs[number]);
	register_set(&registers, REGISTER_SP, r->sp);
	register_set(&registers, REGISTER_IP, r->pc);
	return registers;
#else
	enum { CODE_SEGMENT_32_BIT = 0x23 };

	return (struct registers){.value = {r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp,
					    r->r8, r->r9, r->r10, r->r11, r->r12, r->r13, r->r14, r->r15,
					    r->rip},
				  .known = all_registers(ARCHITECTURE_X86_64),
				  .architecture = native_architecture(r->cs == CODE_SEGMENT_32_BIT)};
#endif
}

static bool read_registers(int32_t pid, struct user_regs_struct *saved)
{
#ifdef __aarch64__
	return ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &(struct iovec){saved, sizeof(*saved)}) == 0;
#else
	return ptrace(PTRACE_GETREGS, pid, 0, saved) == 0;
#endif
}

bool tracee_capture(struct tracee *tracee)
{
	struct user_regs_struct saved;

	if (!read_registers(tracee->pid, &saved))
		return false;
	tracee->stack =
		(struct raw_stack){.registers = unpack(&saved), .pieces = &tracee->piece, .piece_count = 1};
	// While it is stepped, each new mapping of code shows as soon as it is entered.
	if (TAKE_AS(tracee->has_run_freely, false) ||
	    !address_space_find(machine_space(tracee->machine, tracee->pid),
				tracee->stack.registers.value[REGISTER_IP]))
		read_mappings(tracee);
	tracee->piece = (struct stack_piece){tracee->stack.registers.value[REGISTER_SP] - RED_ZONE_BYTES,
					     tracee->bytes, 0};
	tracee->piece.size =
		procfs_read_memory(tracee->pid, tracee->piece.address, tracee->bytes, STACK_COPY_MAX);
	return true;
}

void tracee_free(struct tracee *tracee)
{
	if (tracee->pid > 0) {
		kill(tracee->pid, SIGKILL);
		waitpid(tracee->pid, NULL, 0);
	}
	machine_free(tracee->machine);
	free(tracee->maps);
	free(tracee->bytes);
}
