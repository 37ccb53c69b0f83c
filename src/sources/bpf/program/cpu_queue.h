// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Says why a thread had no CPU: a quota, another thread, or only the time that an idle CPU takes to wake.
#pragma once

#include "sources/bpf/program/paths.h"
#include "sources/bpf/program/tasks.h"

// The last thread to have held a CPU for long. The one that runs just before a waiting thread is often only
// a brief kernel worker.
struct long_run {
	uint64_t end_ns;
	struct process_name process;
};

// On every switch, so all that a short run costs is a subtraction.
INLINE void notice_long_run(struct long_run *last, struct task_struct *previous)
{
	// The fair scheduler's shortest slice is 0.7 ms. Only its threads have their runs timed in this way.
	enum { LONG_RUN_NS = 500000, FIRST_FAIR_PRIORITY = 100 };

	if (previous->se.sum_exec_runtime - previous->se.prev_sum_exec_runtime < LONG_RUN_NS ||
	    !previous->pid || previous->prio < FIRST_FAIR_PRIORITY || settings.syscalls_only)
		return;
	last->end_ns = bpf_ktime_get_ns();
	name_process(address_of(previous), &last->process);
}

// `next` is about to run after a wait that gets a stack.
static __noinline void find_cpu_holder(struct thread *thread, struct task_struct *next,
				       struct task_struct *previous, const struct long_run *last)
{
	const struct part *wait = &thread->runnable;
	uint64_t half_ns = (wait->end_ns - wait->start_ns) / 2;

	if (!wait->weight_ns)
		return;
	thread->ahead = (struct cpu_holder){.kind = FOUND_BUSY_CPU};
	// Where the CPU has been idle, the kernel has counted the wait already only if it moved the thread
	// here from another CPU's queue.
	if (!previous->pid &&
	    (!wait->exact || run_delay_ns(address_of(next)) - thread->marks.run_delay_ns <= half_ns))
		thread->ahead.kind = FOUND_IDLE_CPU;
	else if (last->end_ns > wait->start_ns + half_ns)
		thread->ahead.process = last->process;
	else if (previous->pid)
		name_process(address_of(previous), &thread->ahead.process);
}

// Runs in the thread as it resumes. Reports a quota if that explains most of the wait, in place of `ahead`.
static __noinline void report_quota(struct thread *thread)
{
	const struct part *wait = &thread->runnable;
	uint64_t group =
		move_marks(bpf_get_current_task(), &thread->marks, (wait->end_ns - wait->start_ns) / 2);

	if (!group || !wait->weight_ns)
		return;
	thread->ahead.kind = FOUND_NOTHING;
	struct target_record *record = ring_is_full() ? NULL : bpf_ringbuf_reserve(&ring, sizeof(*record), 0);
	if (!record)
		return;
	fill_head(&record->head, RECORD_TARGET, thread, wait->end_ns);
	clear_target(&record->target);
	record->target.kind = FOUND_QUOTA;
	copy_cgroup_path((uint64_t)READ(struct task_group, group, css.cgroup), &record->target);
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
}
