// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Which threads are followed: their births, execs and deaths.
#pragma once

#include "sources/bpf/program/capture.h"
#include "sources/bpf/program/command_lines.h"
#include "sources/bpf/program/cpu_quotas.h"
#include "sources/bpf/program/wake_times.h"

enum { NAMESPACE_LEVELS = 32, CGROUP_LEVELS = 32, CGROUP_HIERARCHIES = 32, EARLY_WAITS = 16 };

// The PIDs of FOLLOW_PROCESSES.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, int32_t);
	__type(value, bool);
} targets SEC(".maps");

// A struct pid's number in the reader's namespace, or 0 if it has none there.
__noinline int visible_id(uint64_t address)
{
	struct pid *pid = (struct pid *)address;
	char *number = (char *)pid + bpf_core_field_offset(pid->numbers);
	uint32_t levels = BPF_CORE_READ(pid, level) + 1;

#pragma nounroll
	for (uint32_t level = 0; level < NAMESPACE_LEVELS && level < levels;
	     level++, number += bpf_core_type_size(struct upid))
		if (BPF_CORE_READ((struct upid *)number, ns, ns.inum) == settings.pid_namespace)
			return BPF_CORE_READ((struct upid *)number, nr);
	return 0;
}

INLINE int32_t tid_of(struct task_struct *task)
{
	return visible_id((uint64_t)BPF_CORE_READ(task, thread_pid));
}

INLINE int32_t pid_of(struct task_struct *task)
{
	return tid_of(BPF_CORE_READ(task, group_leader));
}

__noinline int name_process(uint64_t task, struct process_name *process)
{
	struct task_struct *leader = READ(struct task_struct, task, group_leader);

	if (!process)
		return 0;
	process->pid = tid_of(leader);
	BPF_CORE_READ_STR_INTO(&process->name, leader, comm);
	return 0;
}

__noinline int is_in_target_cgroup(uint64_t address)
{
	struct cgroup *group = (struct cgroup *)address;

#pragma nounroll
	for (int level = 0; level < CGROUP_LEVELS && group;
	     level++, group = BPF_CORE_READ(group, self.parent, cgroup))
		if (BPF_CORE_READ(group, kn, id) == settings.cgroup_id)
			return true;
	return false;
}

// A task's css_set has a list with one cgroup from each hierarchy of version 1.
__noinline int is_in_target_hierarchy(uint64_t address)
{
	struct css_set *set = (struct css_set *)address;

	if (!settings.cgroup_hierarchy)
		return is_in_target_cgroup((uint64_t)BPF_CORE_READ(set, dfl_cgrp));

	struct list_head *head = (void *)((char *)set + bpf_core_field_offset(set->cgrp_links));
	struct list_head *node = BPF_CORE_READ(head, next);

#pragma nounroll
	for (int i = 0; i < CGROUP_HIERARCHIES && node != head; i++, node = BPF_CORE_READ(node, next)) {
		struct cgrp_cset_link *link =
			(void *)((char *)node - bpf_core_field_offset(struct cgrp_cset_link, cgrp_link));
		struct cgroup *group = BPF_CORE_READ(link, cgrp);

		if (BPF_CORE_READ(group, root, hierarchy_id) == (int)settings.cgroup_hierarchy)
			return is_in_target_cgroup((uint64_t)group);
	}
	return false;
}

// Whether the user asked for this thread, descendants aside.
INLINE bool is_target(struct task_struct *task)
{
	if (settings.follow == FOLLOW_COMMAND)
		return false;
	int32_t pid = pid_of(task);
	if (!pid || pid == settings.own_pid)
		return false;
	if (settings.follow == FOLLOW_CGROUP)
		return is_in_target_hierarchy((uint64_t)BPF_CORE_READ(task, cgroups));
	return settings.follow == FOLLOW_ALL || bpf_map_lookup_elem(&targets, &pid);
}

// The caller sets the state, and then `followed`.
INLINE void begin_life(struct thread *thread, struct task_struct *task, uint64_t now_ns)
{
	__builtin_memset(thread, 0, sizeof(*thread));
	thread->pid = pid_of(task);
	thread->tid = tid_of(task);
	thread->born_ns = thread->since_ns = now_ns;
	thread->exec_id = task->self_exec_id;
	thread->stride = 1;
	mark_sleep(thread, task);
	move_marks(address_of(task), &thread->marks, 0);
	thread->runnable_sum.jitter = new_jitter();
	thread->blocked_sum.jitter = new_jitter();
}

// For a life that is seen from its start. Threads come too cheaply to afford the extra stacks.
INLINE void mark_forked(struct thread *thread)
{
	thread->forked = true;
	if (thread->tid == thread->pid)
		thread->runnable_sum.early_waits = thread->blocked_sum.early_waits = EARLY_WAITS;
}

// NULL if the thread has been followed before.
INLINE struct thread *create_thread(struct task_struct *task, uint64_t now_ns)
{
	struct thread *thread = bpf_task_storage_get(&threads, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);

	// The kernel fails one of two programs that give a task its first storage at the same moment.
	if (!thread)
		thread = bpf_task_storage_get(&threads, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (!thread)
		__sync_fetch_and_add(&tallies.missed_threads, 1);
	if (!thread || thread->born_ns)
		return NULL;
	__sync_fetch_and_add(&tallies.threads, 1);
	begin_life(thread, task, now_ns);
	return thread;
}

// Follows a thread that exists already. If it switches just now, its next switch puts the state right.
INLINE struct thread *adopt(struct task_struct *task, uint64_t now_ns)
{
	struct thread *thread = task->exit_state ? NULL : create_thread(task, now_ns);

	if (!thread)
		return NULL;
	if (settings.syscalls && has_user_side(task, thread) && user_state_of(task).is_in_call)
		thread->call = (struct syscall_entry){.time_ns = now_ns, .number = -1};
	thread->parent_pid = thread->parent_tid = pid_of(BPF_CORE_READ(task, real_parent));
	bool on_cpu = BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu); // Its size varies between kernels.
	thread->state = task->__state ? BLOCKED : on_cpu ? RUNNING : RUNNABLE;
	barrier();
	thread->followed = true;
	return thread;
}

INLINE void describe(struct thread_record *record, uint32_t type, struct task_struct *task,
		     const struct thread *thread, uint64_t now_ns)
{
	fill_head(&record->head, type, thread, now_ns);
	record->state = thread->state;
	barrier();
	record->since_ns = thread->since_ns;
	for (int state = 0; state < MEASURED_STATES; state++) {
		record->state_ns[state] = thread->state_ns[state];
		record->dropped_ns[state] = thread->dropped_ns[state];
	}
	record->parent_pid = thread->parent_pid;
	record->parent_tid = thread->parent_tid;
	record->forked = thread->forked;
	record->call = thread->call;
	BPF_CORE_READ_INTO(&record->name, task, comm);
}

static __noinline void announce(uint32_t type, struct task_struct *task, const struct thread *thread,
				uint64_t now_ns)
{
	struct thread_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);

	if (!record) {
		count_drop();
		return;
	}
	describe(record, type, task, thread, now_ns);
	submit(record);
}

// Not sched_wakeup_new: that runs under the run queue's lock, where memory must not be allocated.
SEC("tp_btf/task_newtask")
int BPF_PROG(on_fork, struct task_struct *child)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *parent = followed(task);

	(void)ctx;
	if (!controls.start_ns || controls.stopped || (!parent && !is_target(child) && !is_target(task)))
		return 0;
	struct thread *thread = create_thread(child, bpf_ktime_get_ns());
	if (!thread)
		return 0;
	thread->parent_pid = parent ? parent->pid : pid_of(task);
	thread->parent_tid = parent ? parent->tid : tid_of(task);
	mark_forked(thread);
	thread->state = RUNNABLE;
	thread->followed = true;
	announce(RECORD_BIRTH, child, thread, thread->born_ns);
	return 0;
}

INLINE void report_exec(const struct thread *thread, const struct linux_binprm *program, uint64_t now_ns)
{
	struct exec_record *record = ring_is_full() ? NULL : bpf_ringbuf_reserve(&ring, sizeof(*record), 0);

	if (!record)
		return;
	fill_head(&record->head, RECORD_EXEC_DONE, thread, now_ns);
	record->began_ns = thread->call.time_ns;
	record->runnable_ns = thread->state_ns[RUNNABLE];
	record->blocked_ns = thread->state_ns[BLOCKED];
	bpf_probe_read_kernel_str(record->path, sizeof(record->path), program->filename);
	submit(record);
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task, int old_id, struct linux_binprm *program)
{
	struct thread *thread = followed(task);
	uint64_t now_ns = bpf_ktime_get_ns();

	(void)ctx, (void)old_id;
	if (controls.stopped)
		return 0;
	if (thread && settings.syscalls)
		report_exec(thread, program, now_ns);
	if (thread && thread->tid == thread->pid) {
		thread->exec_id = task->self_exec_id;
		thread->go_thread = thread->go_misses = 0;
		report_command(task, thread, now_ns);
		return 0;
	}
	if (thread) {
		// It has taken its leader's ID, so it ends here and goes on as a new thread.
		int32_t old_tid = thread->tid;

		announce(RECORD_DEATH, task, thread, now_ns + 1);
		begin_life(thread, task, now_ns);
		thread->parent_pid = thread->pid;
		thread->parent_tid = old_tid;
	} else if (settings.follow != FOLLOW_COMMAND || pid_of(task) != settings.command_pid ||
		   !(thread = create_thread(task, now_ns))) {
		return 0;
	}
	mark_forked(thread);
	thread->state = RUNNING;
	thread->followed = true;
	announce(RECORD_BIRTH, task, thread, now_ns);
	report_command(task, thread, now_ns);
	return 0;
}

// Only the thread that is named. The next sweep finds the others of its process.
SEC("tp_btf/cgroup_attach_task")
int BPF_PROG(on_cgroup_move, struct cgroup *group, const char *path, struct task_struct *task)
{
	(void)ctx, (void)group, (void)path;
	struct thread *thread = controls.start_ns && !controls.stopped && is_target(task)
					? adopt(task, bpf_ktime_get_ns())
					: NULL;

	if (thread)
		announce(RECORD_BIRTH, task, thread, thread->born_ns);
	return 0;
}
