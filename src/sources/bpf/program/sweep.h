// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The reader's look at every thread: its totals, and where it sleeps.
#pragma once

#include "sources/bpf/program/wait_targets.h"

// Too large for the BPF stack. Only one sweep runs at a time.
struct {
	struct sleeper_record record;
	uint64_t kernel[RECORD_KERNEL_FRAMES];
} swept SEC(".data");

// A procfs sample costs more than the stack that a thread gives on resuming, and matters only if the file
// ends first. So of a crowd, only the waits that look set to last are read.
INLINE bool may_read_now(const struct thread_record *now)
{
	enum { LASTING_NS = 200000000 };

	if (now->head.time_ns >= now->since_ns + LASTING_NS && controls.sweep != SWEEP_FIRST)
		return true;
	if (!controls.eager_procfs_samples)
		return false;
	controls.eager_procfs_samples--;
	return true;
}

INLINE bool needs_procfs_sample(const struct thread *thread, const struct thread_record *now)
{
	bool is_long = now->head.time_ns >= now->since_ns + controls.wait_threshold_ns;

	// A starved thread may not resume before the end. One that has been woken still owes its wait's
	// record.
	if (now->state == RUNNABLE)
		return controls.sweep == SWEEP_LAST && is_long && !thread->wants_stack &&
		       !settings.syscalls_only;
	if (controls.sweep == SWEEP_TOTALS || now->state != BLOCKED)
		return false;
	if (controls.sweep == SWEEP_LAST && now->call.time_ns)
		return true;
	if (now->since_ns == thread->swept_since_ns || settings.syscalls_only)
		return false;
	return controls.sweep == SWEEP_LAST ||
	       ((controls.sweep == SWEEP_FIRST || is_long) && may_read_now(now));
}

// The file that ends now will account for these waits, so no stack may carry them again.
INLINE void write_off(struct sum *sum)
{
	sum->spare_ns = -(int64_t)sum->ns;
	sum->count = 0;
}

// Reports each thread's totals, and for a wait that the reader has not seen, its registers and kernel stack.
SEC("iter/task")
int sweep(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (!task)
		return 0;
	struct thread *thread = followed(task);
	if (!thread && !controls.stopped && is_target(task))
		thread = adopt(task, controls.sweep == SWEEP_FIRST ? controls.start_ns : bpf_ktime_get_ns());
	if (!thread)
		return 0;
	struct sleeper_record *record = &swept.record;
	describe(&record->thread, RECORD_SWEPT, task, thread, bpf_ktime_get_ns());
	report_unseen_wake(&record->thread, thread, task);
	if (controls.sweep == SWEEP_CUT) {
		write_off(&thread->blocked_sum);
		write_off(&thread->runnable_sum);
	}
	bool reads = needs_procfs_sample(thread, &record->thread);
	if (!reads && !(controls.sweep == SWEEP_LAST && thread->call.time_ns)) {
		bpf_seq_write(context->meta->seq, &record->thread, sizeof(record->thread));
		return 0;
	}
	uint64_t kernel_bytes = reads && settings.kernel_stacks
					? bpf_get_task_stack(task, swept.kernel, sizeof(swept.kernel), 0)
					: 0;
	if (kernel_bytes > sizeof(swept.kernel)) // An error.
		kernel_bytes = 0;
	record->thread.head.type = RECORD_SWEPT_SLEEPER;
	record->capture.kernel_count = kernel_bytes / sizeof(uint64_t);
	record->capture.user = !has_user_side(task, thread) ? USER_NONEXISTENT
			       : settings.user_stacks       ? USER_COPIED
							    : USER_ABSENT;
	record->is_starved = reads && record->thread.state == RUNNABLE;
	record->capture.cookie = thread->open_cookie;
	read_registers(task, &record->capture.registers);
	clear_target(&record->target);
	if (record->thread.state == BLOCKED)
		find_sleepers_target(task, thread, &record->target);
	// When its buffer is full, the kernel runs this again for the same task.
	if (bpf_seq_write(context->meta->seq, &swept, sizeof(*record) + kernel_bytes) == 0 && reads)
		thread->swept_since_ns = record->thread.since_ns;
	return 0;
}
