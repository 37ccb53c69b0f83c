// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Measures each thread's states, and picks the waits that get a stack.
#pragma once

#include "sources/bpf/program/cpu_queue.h"
#include "sources/bpf/program/wait_targets.h"

enum { THINNED_THRESHOLD_LEAST_NS = 1000000 };

static const uint64_t THINNED_THRESHOLD_MOST_NS = 1ULL << 36;

struct cpu {
	uint64_t
		settled_task; // The one that the last switch brought, unless the resume hook has work for it.
	struct long_run last_long_run;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct cpu);
} cpus SEC(".maps");

INLINE struct cpu *this_cpu(void)
{
	return bpf_map_lookup_elem(&cpus, &(uint32_t){0});
}

INLINE uint64_t thinned_threshold_ns(uint64_t now_ns)
{
	uint64_t threshold_ns = controls.wait_threshold_ns;
	uint32_t shift = thinning(now_ns);

	if (!shift || threshold_ns >= THINNED_THRESHOLD_MOST_NS)
		return threshold_ns;
	return MIN(MAX(threshold_ns, THINNED_THRESHOLD_LEAST_NS) << shift, THINNED_THRESHOLD_MOST_NS);
}

static __noinline bool pick(struct thread *thread, struct sum *sum, struct part *part, uint64_t now_ns,
			    bool whole)
{
	part->start_ns = thread->since_ns;
	part->end_ns = now_ns;
	if (!sum_pick(sum, part, thinned_threshold_ns(now_ns), thread->stride, whole))
		return false;
	return thread->wants_stack = true;
}

// Accounts for the wait that ends now, and returns whether it gets a stack.
INLINE bool weigh(struct thread *thread, struct sum *sum, struct part *part, uint64_t now_ns, bool whole)
{
	if (settings.syscalls_only ||
	    (!whole && sum_add_unpicked(sum, now_ns - thread->since_ns, controls.wait_threshold_ns)))
		return false;
	return pick(thread, sum, part, now_ns, whole);
}

// The state is written last, as a waker on another CPU reads it first.
INLINE void advance(struct thread *thread, const uint32_t from, uint32_t to, uint64_t now_ns)
{
	thread->state_ns[from] += now_ns - thread->since_ns;
	thread->since_ns = now_ns;
	barrier();
	thread->state = to;
}

INLINE bool end_block(struct thread *thread, uint64_t now_ns)
{
	bool picked = weigh(thread, &thread->blocked_sum, &thread->blocked, now_ns,
			    thread->since_ns == thread->swept_since_ns);

	advance(thread, BLOCKED, RUNNABLE, now_ns);
	return picked;
}

INLINE void switch_out(struct thread *thread, struct task_struct *task, bool preempted, uint64_t now_ns)
{
	// A thread that is preempted on its way to sleep has its sleeping state already.
	uint32_t state = preempted ? 0 : task->__state;

	mark_sleep(thread, task);
	if (!controls.stopped)
		advance(thread, RUNNING,
			state && !(state & TASK_DEAD) ? BLOCKED
			: state                       ? RUNNING
						      : RUNNABLE,
			now_ns);
	if (state & TASK_DEAD) {
		announce(RECORD_DEATH, task, thread, now_ns);
		thread->followed = false;
		__sync_fetch_and_add(&tallies.threads, -1);
	}
}

INLINE void switch_in(struct thread *thread, struct task_struct *task, uint64_t now_ns)
{
	if (thread->state == BLOCKED && (!thread->woken_early || thread->since_ns == thread->swept_since_ns))
		end_block(thread, settings.wake_hook ? now_ns : wake_time_ns(thread, task, now_ns));
	thread->woken_early = false;
	// After an exact wait, the stack is being taken anyway.
	weigh(thread, &thread->runnable_sum, &thread->runnable, now_ns,
	      thread->wants_stack && thread->blocked.exact);
	advance(thread, RUNNABLE, RUNNING, now_ns);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempted, struct task_struct *previous, struct task_struct *next)
{
	struct thread *leaving = followed(previous), *coming = followed(next);
	struct cpu *cpu = this_cpu();
	uint64_t now_ns = leaving ? bpf_ktime_get_ns() : 0;

	(void)ctx;
	if (leaving)
		switch_out(leaving, previous, preempted, MAX(now_ns, leaving->since_ns));
	if (coming && !controls.stopped) {
		now_ns = now_ns ?: bpf_ktime_get_ns();
		switch_in(coming, next, MAX(now_ns, coming->since_ns));
	}
	if (!cpu)
		return 0;
	notice_long_run(&cpu->last_long_run, previous);
	cpu->settled_task = coming && coming->wants_stack ? 0 : (uint64_t)next;
	if (coming && coming->wants_stack)
		find_cpu_holder(coming, next, previous, &cpu->last_long_run);
	return 0;
}

// Runs in the waker, and knows the wait's length: only a wait that gets a stack costs the waker one.
SEC("tp_btf/sched_waking")
int BPF_PROG(on_wake, struct task_struct *task)
{
	struct thread *thread = followed(task);

	if (!thread || controls.stopped)
		return 0;
	if (thread->state != BLOCKED) {
		thread->woken_early = true;
		return 0;
	}
	barrier();
	uint64_t now_ns = bpf_ktime_get_ns();
	now_ns = MAX(now_ns, thread->since_ns);
	bool is_picked = end_block(thread, now_ns);
	bool is_in_slow_call = settings.syscalls && thread->call.time_ns &&
			       now_ns - thread->call.time_ns >= settings.syscall_threshold_ns;
	if (is_picked)
		move_marks(address_of(task), &thread->marks, 0);
	if ((!is_picked && !is_in_slow_call) || ring_is_tight())
		return 0;
	report_target(task, thread, now_ns);
	if (!is_picked || !settings.wakers)
		return 0;
	struct stack_record *record =
		capture(ctx, true, RECORD_WAKE, sizeof(*record), followed(bpf_get_current_task_btf()), now_ns,
			capture_user_side(now_ns, false));
	if (!record)
		return 0;
	record->wake.woken_tid = thread->tid;
	bpf_get_current_comm(record->wake.waker_name, sizeof(record->wake.waker_name));
	submit(record);
	return 0;
}

INLINE void report_wait(void *context, struct thread *thread)
{
	uint64_t now_ns = thread->since_ns;
	bool is_tight = ring_is_tight();
	bool was_swept = thread->blocked.weight_ns && thread->blocked.start_ns == thread->swept_since_ns;

	// Thousands of threads may have been picked, and have queued for a CPU, while the ring filled.
	if (is_tight && !was_swept && may_thin_freely(now_ns) &&
	    thread->blocked.weight_ns + thread->runnable.weight_ns < thinned_threshold_ns(now_ns)) {
		thread->blocked_sum.spare_ns += (int64_t)thread->blocked.weight_ns;
		thread->runnable_sum.spare_ns += (int64_t)thread->runnable.weight_ns;
		return;
	}
	report_quota(thread);
	// The reader has a swept wait's stack already, unless it could not read the thread.
	struct stack_record *record =
		capture(context, settings.kernel_stacks, RECORD_WAIT, sizeof(*record), thread, now_ns,
			is_tight && was_swept ? USER_ABSENT : capture_user_side(now_ns, true));
	if (!record) {
		thread->dropped_ns[BLOCKED] += thread->blocked.weight_ns;
		thread->dropped_ns[RUNNABLE] += thread->runnable.weight_ns;
		return;
	}
	record->wait.blocked = thread->blocked;
	record->wait.runnable = thread->runnable;
	record->wait.ahead = thread->ahead;
	submit(record);
}

// The thread is current again, with its memory mapped and its stack as it was throughout the wait.
INLINE int resume(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct cpu *cpu = this_cpu();
	struct thread *thread = cpu && cpu->settled_task == (uint64_t)task ? NULL : followed(task);

	if (!thread)
		return 0;
	// Some kernels do not report a switch away from certain tasks. The wait would count as running.
	if (thread->state != RUNNING && !controls.stopped) {
		uint64_t now_ns = bpf_ktime_get_ns();

		switch_in(thread, task, MAX(now_ns, thread->since_ns));
	}
	if (thread->wants_stack) {
		if (!settings.wake_hook && thread->blocked.weight_ns && !ring_is_tight())
			report_target(task, thread, thread->blocked.end_ns);
		report_wait(context, thread);
		thread->blocked = thread->runnable = (struct part){0};
		thread->ahead.kind = FOUND_NOTHING;
		thread->wants_stack = false;
	}
	return 0;
}

// The loader picks one of these two.
SEC("tp_btf/sched_exit_tp")
int on_resume(void *context)
{
	return resume(context);
}

SEC("kprobe")
int on_resume_probe(void *context)
{
	return resume(context);
}
