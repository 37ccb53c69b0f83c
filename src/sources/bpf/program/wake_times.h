// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Tells when a thread was woken without a hook on wake-ups, from how long the scheduler has had it queued.
#pragma once

#include "sources/bpf/program/state.h"

INLINE void mark_sleep(struct thread *thread, struct task_struct *task)
{
	if (settings.wake_hook)
		return;
	thread->delay_at_sleep_ns = task->sched_info.run_delay;
	thread->sleep_state = task->__state;
}

// For a blocked thread that has since been woken. The scheduler adds to `run_delay` only as a thread leaves a
// queue. Its clock is not the programs' own, so only a difference is of use.
INLINE uint64_t wake_time_ns(const struct thread *thread, struct task_struct *task, uint64_t now_ns)
{
	int64_t queued_at_ns = (int64_t)task->sched_info.last_queued;
	uint64_t queued_ns = task->sched_info.run_delay - thread->delay_at_sleep_ns;

	if (thread->swept_wake_ns > thread->since_ns)
		return MIN(thread->swept_wake_ns, now_ns);
	if (queued_at_ns)
		queued_ns += MAX((int64_t)task->se.cfs_rq->rq->clock - queued_at_ns, 0);
	return now_ns - MIN(queued_ns, now_ns - thread->since_ns);
}

// No hook runs for a woken thread until it has a CPU, so one that is starved would seem to be blocked. Only
// the record is corrected: the thread may be switching in on another CPU just now.
INLINE void report_unseen_wake(struct thread_record *record, struct thread *thread, struct task_struct *task)
{
	if (settings.wake_hook || record->state != BLOCKED || task->__state ||
	    record->head.time_ns <= record->since_ns)
		return;
	uint64_t wake_ns = wake_time_ns(thread, task, record->head.time_ns);

	barrier();
	if (thread->since_ns != record->since_ns)
		return;
	thread->swept_wake_ns = wake_ns;
	record->state_ns[BLOCKED] += wake_ns - record->since_ns;
	record->since_ns = wake_ns;
	record->state = RUNNABLE;
}
