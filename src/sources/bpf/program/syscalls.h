// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Times system calls, and takes deferred user stacks as they return.
#pragma once

#include "sources/bpf/program/awaited_files.h"
#include "sources/bpf/program/capture.h"

// By whether the caller is 32-bit, then by number.
struct syscall_rule syscall_rules[2][RECORD_SYSCALLS] SEC(".data");

// By the time that the reader looks, the descriptor may be closed or mean another file.
INLINE void read_descriptor(struct syscall_record *record, struct task_struct *task, uint32_t fd)
{
	struct file *file = (void *)file_of_descriptor((uint64_t)task, fd);

	record->descriptor_inode = BPF_CORE_READ(file, f_inode, i_ino);
	bpf_probe_read_kernel_str(record->descriptor_name, RECORD_STRING_BYTES,
				  BPF_CORE_READ(file, f_path.dentry, d_name.name));
}

INLINE void read_arguments(struct syscall_record *record, struct task_struct *task, struct syscall_rule rule)
{
	const struct saved_registers *registers = &record->stack.capture.registers;

	record->descriptor_inode = 0;
	record->descriptor_name[0] = '\0';
	if (rule.descriptor >= 0)
		read_descriptor(record, task, saved_argument(registers, rule.descriptor));
	for (int i = 0; i < 2; i++)
		record->has_string[i] =
			rule.strings[i] >= 0 &&
			bpf_probe_read_user_str(record->strings[i], RECORD_STRING_BYTES,
						(void *)saved_argument(registers, rule.strings[i])) > 0;
}

// A slow call shares the stack that the cookie's holders are waiting for.
__noinline int report_syscall(uint32_t type, uint64_t now_ns)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = followed(task);

	if (!thread)
		return false;
	struct user_state registers = user_state_of(task);
	uint64_t number = (uint32_t)(thread->call.number < 0 ? registers.syscall : thread->call.number);
	barrier_var(number);
	if (number >= RECORD_SYSCALLS)
		return false;
	struct syscall_rule rule = registers.is_32_bit ? syscall_rules[1][number] : syscall_rules[0][number];
	if (!rule.wanted || (type == RECORD_EXEC_BEGUN && !rule.is_exec))
		return false;
	struct syscall_record *record = (void *)capture(NULL, false, type, sizeof(*record), thread, now_ns,
							capture_user_side(now_ns, false));
	if (!record)
		return false;
	record->entry = thread->call;
	record->runnable_ns = thread->state_ns[RUNNABLE];
	record->blocked_ns = thread->state_ns[BLOCKED];
	if (thread->replaced_in_call_ns == thread->call.time_ns)
		rule.descriptor = -1;
	read_arguments(record, task, rule);
	submit(record);
	return true;
}

INLINE bool may_be_exec(uint64_t number)
{
	barrier_var(number);
	return number < RECORD_SYSCALLS &&
	       (syscall_rules[0][number].is_exec || syscall_rules[1][number].is_exec);
}

// Changes when the thread leaves its CPU, when a tick interrupts it, and when any CPU keeps the time. It is
// far cheaper to read than the clock.
INLINE uint64_t tick_mark(const struct task_struct *task)
{
	return task->se.sum_exec_runtime + bpf_jiffies64();
}

SEC("tp_btf/sys_enter")
int BPF_PROG(on_call, void *registers, long number)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = followed(task);

	(void)ctx, (void)registers;
	if (!thread)
		return 0;
	thread->call_tick_mark = tick_mark(task);
	thread->call.time_ns = bpf_ktime_get_ns();
	thread->call.runnable_ns = thread->state_ns[RUNNABLE];
	thread->call.blocked_ns = thread->state_ns[BLOCKED];
	thread->call.number = number;
	thread->result_looks_pending = false;
	// Whether it will be slow is not known yet, but its arguments and stack will be gone by then.
	if (may_be_exec(number) && !controls.stopped) {
		thread->open_cookie = ++thread->cookies;
		report_syscall(RECORD_EXEC_BEGUN, thread->call.time_ns);
		thread->open_cookie = 0;
	}
	return 0;
}

INLINE bool returns_to_cookies_stack(const struct thread *thread)
{
	const struct saved_registers *saved = (void *)bpf_task_pt_regs(bpf_get_current_task_btf());

	return cookie_fits(thread, kernel_word((uint64_t)&saved->sp), kernel_word((uint64_t)&saved->ip));
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_return, void *registers, long result)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = followed(task);
	bool stack_taken = false;

	(void)ctx;
	if (!thread)
		return 0;
	thread->result_looks_pending = result_looks_pending(registers, result);
	if (thread->open_cookie && !returns_to_cookies_stack(thread))
		thread->open_cookie = 0;
	if (settings.syscall_threshold_ns > settings.tick_ns && tick_mark(task) == thread->call_tick_mark)
		thread->call.time_ns = 0; // It took less than a tick.
	if (settings.syscalls && thread->call.time_ns) {
		uint64_t now_ns = bpf_ktime_get_ns();

		if (now_ns - thread->call.time_ns >= settings.syscall_threshold_ns && !controls.stopped)
			stack_taken = report_syscall(RECORD_SYSCALL, now_ns);
		thread->call.time_ns = 0;
	}
	if (thread->open_cookie && !stack_taken) {
		uint64_t now_ns = bpf_ktime_get_ns();
		struct stack_record *record = capture(NULL, false, RECORD_USER_STACK, sizeof(*record), thread,
						      now_ns, capture_user_side(now_ns, false));

		if (record)
			submit(record);
	}
	thread->open_cookie = 0;
	return 0;
}
