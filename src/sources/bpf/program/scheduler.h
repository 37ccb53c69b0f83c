// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Measures each thread's states, and picks the waits that get a stack.
#pragma once

#include "sources/bpf/program/tasks.h"

enum { THINNED_THRESHOLD_LEAST_NS = 1000000, EARLY_THRESHOLD_DIVISOR = 16 };

static const uint64_t THINNED_THRESHOLD_MOST_NS = 1ULL << 36;

// On each CPU, the task that the last switch brought, unless the resume hook has work to do for it.
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, uint64_t);
} settled_tasks SEC(".maps");

INLINE uint64_t *settled_task(void)
{
	return bpf_map_lookup_elem(&settled_tasks, &(uint32_t){0});
}

INLINE uint64_t thinned_threshold_ns(uint64_t now_ns)
{
	uint64_t threshold_ns = controls.wait_threshold_ns;
	uint32_t shift = thinning(now_ns);

	if (!shift || threshold_ns >= THINNED_THRESHOLD_MOST_NS)
		return threshold_ns;
	return MIN(MAX(threshold_ns, THINNED_THRESHOLD_LEAST_NS) << shift, THINNED_THRESHOLD_MOST_NS);
}

INLINE uint64_t due_ns(uint64_t threshold_ns, const struct sum *sum)
{
	return threshold_ns * sum->jitter / MEAN_JITTER;
}

// Keeps the sum as far along, in thresholds, as it was. Otherwise the first wait after a fall, however short,
// would carry all that had been summed under the higher threshold.
INLINE void change_threshold(struct sum *sum, uint64_t threshold_ns)
{
	enum { STEPS = 1024 };
	uint64_t ns =
		sum->threshold_ns ? sum->ns * STEPS / sum->threshold_ns * threshold_ns / STEPS : sum->ns;

	if (ns < sum->ns)
		sum->count = sum->count * (ns * STEPS / sum->ns) / STEPS;
	sum->spare_ns += (int64_t)(sum->ns - ns);
	sum->ns = ns;
	sum->threshold_ns = threshold_ns;
}

// A brief process may end before its sum comes to a stack, so its first waits get their own more readily.
INLINE uint64_t exact_from_ns(struct sum *sum, uint64_t threshold_ns)
{
	if (!sum->early_waits)
		return threshold_ns;
	sum->early_waits--;
	return threshold_ns / EARLY_THRESHOLD_DIVISOR;
}

// Stacks fall at jittered points along the summed length of the short waits, and each carries the stretch
// before its point. What is left over stays in the sum, so a wait's expected weight is exactly its length.
static __noinline bool pick(struct thread *thread, struct sum *sum, struct part *part, uint64_t now_ns,
			    bool whole)
{
	uint64_t length_ns = now_ns - thread->since_ns, threshold_ns = thinned_threshold_ns(now_ns);

	part->start_ns = thread->since_ns;
	part->end_ns = now_ns;
	part->exact = whole || length_ns >= exact_from_ns(sum, threshold_ns);
	if (part->exact) {
		part->weight_ns = length_ns;
		part->count = 1;
		return thread->wants_stack = true;
	}
	threshold_ns *= thread->stride;
	if (threshold_ns != sum->threshold_ns)
		change_threshold(sum, threshold_ns);
	sum->ns += length_ns;
	sum->count++;
	uint64_t first_ns = due_ns(threshold_ns, sum);
	if (sum->ns < first_ns)
		return false;
	uint64_t left_ns = (sum->ns - first_ns) % threshold_ns;
	sum->jitter = new_jitter();
	if (left_ns >= due_ns(threshold_ns, sum)) { // This wait covers the next point too.
		left_ns -= due_ns(threshold_ns, sum);
		sum->jitter = new_jitter();
	}
	// No stack carries more than has really been waited.
	int64_t point_ns = (int64_t)(sum->ns - left_ns), waited_ns = (int64_t)sum->ns + sum->spare_ns;
	part->weight_ns = MAX(MIN(point_ns, waited_ns), 1);
	sum->spare_ns += point_ns - (int64_t)part->weight_ns;
	part->count = sum->count;
	sum->ns = left_ns;
	sum->count = 0;
	return thread->wants_stack = true;
}

// Accounts for the wait that ends now, and returns whether it gets a stack. Nearly all take the short way.
INLINE bool weigh(struct thread *thread, struct sum *sum, struct part *part, uint64_t now_ns, bool whole)
{
	uint64_t length_ns = now_ns - thread->since_ns, threshold_ns = controls.wait_threshold_ns;

	if (settings.syscalls_only)
		return false;
	if (!whole && !sum->early_waits && length_ns < threshold_ns && threshold_ns == sum->threshold_ns &&
	    sum->ns + length_ns < due_ns(threshold_ns, sum)) {
		sum->ns += length_ns;
		sum->count++;
		return false;
	}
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

INLINE void switch_in(struct thread *thread, uint64_t now_ns)
{
	if (thread->state == BLOCKED && (!thread->woken_early || thread->since_ns == thread->swept_since_ns))
		end_block(thread, now_ns);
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
	uint64_t *settled = settled_task(), now_ns = leaving ? bpf_ktime_get_ns() : 0;

	(void)ctx;
	if (leaving)
		switch_out(leaving, previous, preempted, MAX(now_ns, leaving->since_ns));
	if (coming && !controls.stopped) {
		now_ns = now_ns ?: bpf_ktime_get_ns();
		switch_in(coming, MAX(now_ns, coming->since_ns));
	}
	if (settled)
		*settled = coming && coming->wants_stack ? 0 : (uint64_t)next;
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
	if (!end_block(thread, now_ns) || ring_is_tight())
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
	submit(record);
}

// The thread is current again, with its memory mapped and its stack as it was throughout the wait.
INLINE int resume(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	uint64_t *settled = settled_task();
	struct thread *thread = settled && *settled == (uint64_t)task ? NULL : followed(task);

	if (!thread)
		return 0;
	// Some kernels do not report a switch away from certain tasks. The wait would count as running.
	if (thread->state != RUNNING && !controls.stopped) {
		uint64_t now_ns = bpf_ktime_get_ns();

		switch_in(thread, MAX(now_ns, thread->since_ns));
	}
	if (thread->wants_stack) {
		report_wait(context, thread);
		thread->blocked = thread->runnable = (struct part){0};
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
