// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Sees reads and writes on sockets as their system calls return. Before Linux 6.3 there are no tracepoints
// for them, and arm64 cannot attach a program to a kernel function's exit either.
#pragma once

#include "sources/bpf/program/arch/machine.h"
#include "sources/bpf/program/socket_requests.h"

enum {
	CALL_READ = 63,
	CALL_WRITE = 64,
	CALL_READV = 65,
	CALL_WRITEV = 66,
	CALL_SENDFILE = 71,
	CALL_SPLICE = 76,
	CALL_SENDTO = 206,
	CALL_RECVFROM = 207,
	CALL_SENDMSG = 211,
	CALL_RECVMSG = 212,
	CALL_RECVMMSG = 243,
	CALL_SENDMMSG = 269,
};

INLINE struct sock *sock_of_descriptor(struct task_struct *task, uint32_t fd)
{
	uint64_t file = file_of_descriptor(address_of(task), fd);

	return (READ(struct file, file, f_inode, i_mode) & S_IFMT) == S_IFSOCK ? (struct sock *)sock_of(file)
									       : NULL;
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_socket_call, void *registers, long result)
{
	struct task_struct *task = bpf_get_current_task_btf();

	(void)ctx;
	if (result <= 0 || !followed(task))
		return 0;
	const struct saved_registers *saved = registers;
	struct user_state state = user_state_of(task);
	int32_t call = state.is_32_bit ? -1 : state.syscall;
	uint32_t third = kernel_word((uint64_t)&saved->x[2]), fourth = kernel_word((uint64_t)&saved->x[3]);
	bool has_flags_fourth = call == CALL_RECVFROM || call == CALL_RECVMMSG;

	if (call == CALL_READ || call == CALL_READV || call == CALL_SPLICE || call == CALL_RECVMSG ||
	    has_flags_fourth)
		after_read(sock_of_descriptor(task, state.arguments[0]), 1,
			   (int)(has_flags_fourth       ? fourth
				 : call == CALL_RECVMSG ? third
							: 0));
	if (call == CALL_WRITE || call == CALL_WRITEV || call == CALL_SENDFILE || call == CALL_SPLICE ||
	    call == CALL_SENDTO || call == CALL_SENDMSG || call == CALL_SENDMMSG)
		after_write(sock_of_descriptor(task, call == CALL_SPLICE ? third : state.arguments[0]), 1);
	return 0;
}
