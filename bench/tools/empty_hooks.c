// Runs a command with a BPF program that does nothing on each tracepoint: the least that hooking them costs.
// Usage: empty_hooks TRACEPOINT... -- COMMAND...    One that this kernel lacks is left out.
#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int bpf(enum bpf_cmd command, union bpf_attr *attr)
{
	return (int)syscall(SYS_bpf, command, attr, sizeof(*attr));
}

static int attach_empty_program(const char *tracepoint)
{
	static const struct bpf_insn return_zero[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
						      {.code = BPF_JMP | BPF_EXIT}};
	union bpf_attr load, attach;

	memset(&load, 0, sizeof(load));
	memset(&attach, 0, sizeof(attach));
	load.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
	load.insns = (uintptr_t)return_zero;
	load.insn_cnt = sizeof(return_zero) / sizeof(*return_zero);
	load.license = (uintptr_t) "Dual MIT/GPL";
	int program = bpf(BPF_PROG_LOAD, &load);
	if (program < 0)
		return -1;
	attach.raw_tracepoint.name = (uintptr_t)tracepoint;
	attach.raw_tracepoint.prog_fd = program;
	return bpf(BPF_RAW_TRACEPOINT_OPEN, &attach);
}

int main(int argc, char **argv)
{
	int next = 1;

	for (; next < argc && strcmp(argv[next], "--") != 0; next++) {
		int link = attach_empty_program(argv[next]);

		// The command inherits the link, which so lasts as long as it does.
		if (link < 0 ? errno != ENOENT : fcntl(link, F_SETFD, 0) != 0) {
			perror(argv[next]);
			return 1;
		}
	}
	if (next + 1 >= argc) {
		fputs("usage: empty_hooks TRACEPOINT... -- COMMAND...\n", stderr);
		return 2;
	}
	execvp(argv[next + 1], argv + next + 1);
	perror(argv[next + 1]);
	return 1;
}
