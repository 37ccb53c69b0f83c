// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The programs' maps and each thread's state, and writing to the ring.
#pragma once

#include "sources/bpf/program/kernel.h"

#include "sources/bpf/program/wait_sampling.h"

enum { QUOTA_LEVELS = 4 }; // Kubernetes sets two: a container's and its pod's.

// Counters of the kernel's as they last stood, from which to tell why the next wait for a CPU was long.
struct queue_marks {
	struct {
		uint64_t group, throttled_ns;
	} quotas[QUOTA_LEVELS];
	uint64_t run_delay_ns;
};

// The accepted socket on which input last ended a picked wait, and how much had been sent on it by then.
struct last_input {
	uint64_t inode, sent_bytes;
};

// What a switch touches comes first, so that it shares a cache line or two.
struct thread {
	uint32_t state;
	bool followed;             // False while it is being set up, and after its end.
	bool wants_stack;          // On resuming.
	bool woken_early;          // By another CPU, while it was still on its way off this one.
	bool result_looks_pending; // By its registers, the last call would seem to go on.
	uint64_t since_ns, state_ns[MEASURED_STATES];
	uint64_t swept_since_ns; // A wait that began then was shown to the reader, so must be reported whole.
	uint64_t delay_at_sleep_ns; // Without the wake hook: the scheduler's total of its queueing by then,
	uint64_t swept_wake_ns;     // when a sweep has told the reader that it was woken,
	uint32_t sleep_state;       // and the task's state as it slept, which the wake-up clears.
	struct sum runnable_sum, blocked_sum;
	struct syscall_entry call;
	uint64_t call_tick_mark;
	uint64_t open_cookie;          // Given out in this system call; 0 if none.
	uint64_t cookie_sp, cookie_ip; // Where that call was made.

	struct part blocked, runnable; // To report on resuming.
	struct cpu_holder ahead;
	struct queue_marks marks;
	struct last_input last_input;
	uint64_t cookies;
	uint64_t sampled_ns; // Running time that samples have accounted for.
	uint64_t dropped_ns[MEASURED_STATES];
	uint32_t stride, skipped; // A deep stack is copied for one sample in `stride`.
	uint32_t go_misses;
	uint64_t go_thread; // Its `m` in Go's runtime, once found.
	uint64_t born_ns, exec_id;
	int32_t pid, tid, parent_pid, parent_tid;
	bool forked;
	uint64_t
		replaced_in_call_ns; // The start of a call whose descriptor got another file while it waited.
};

const volatile struct settings settings;
volatile struct controls controls;
struct tallies tallies SEC(".data"); // Apart from the controls, which every switch reads.

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread);
} threads SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

// The verifier lets a function that is not static take a pointer of the kernel's only as a plain number.
INLINE uint64_t address_of(const void *pointer)
{
	uint64_t address;

	bpf_probe_read_kernel(&address, sizeof(address), &pointer);
	return address;
}

INLINE uint64_t kernel_word(uint64_t address)
{
	uint64_t word;

	bpf_probe_read_kernel(&word, sizeof(word), (void *)address);
	return word;
}

// Of a member in the running kernel.
#define MEMBER(type, address, member) ((uint64_t)(address) + bpf_core_field_offset(type, member))
// The address is worked out first, or libbpf would look for the programs' own types in the kernel too.
#define READ(type, address, ...)                                                                             \
	({                                                                                                   \
		type *object_ = (type *)(address);                                                           \
		BPF_CORE_READ(object_, __VA_ARGS__);                                                         \
	})

INLINE struct thread *followed(struct task_struct *task)
{
	// Most tasks have no storage at all, which is cheaper to see than to ask.
	struct thread *thread = task->bpf_storage ? bpf_task_storage_get(&threads, task, 0, 0) : NULL;

	return thread && thread->followed ? thread : NULL;
}

INLINE uint64_t ring_eighths_used(void)
{
	return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) * 8 / settings.ring_bytes;
}

// The last eighth of the ring is kept for births and deaths, without which time cannot even be declared lost.
INLINE bool ring_is_full(void)
{
	return ring_eighths_used() >= 7;
}

// The room that is left is for what carries time.
INLINE bool ring_is_tight(void)
{
	return ring_eighths_used() >= 5;
}

enum { THINNING_STEP = 4 };

// By what power of two to take fewer stacks, as the ring fills. While the reader is stalled, one stack would
// come to stand for seconds. That is a fair sample of a crowd, but for a few threads it is better called
// lost.
INLINE uint32_t thinning(uint64_t now_ns)
{
	enum { FIRST_EIGHTH = 3, MOST = 16, STALL_NS = 200000000, THREADS_A_DOUBLING = 64 };
	uint64_t used = ring_eighths_used();

	if (used < FIRST_EIGHTH)
		return 0;
	tallies.thinnings++; // Only a change matters, so it need not be atomic.
	uint64_t shift = MIN((used - FIRST_EIGHTH + 1) * THINNING_STEP, MOST);
	if (now_ns > controls.drained_ns + STALL_NS)
		return MIN(shift, THINNING_STEP + tallies.threads / THREADS_A_DOUBLING);
	return shift;
}

INLINE bool may_thin_freely(uint64_t now_ns)
{
	return thinning(now_ns) > THINNING_STEP;
}

INLINE void count_drop(void)
{
	__sync_fetch_and_add(&tallies.dropped_records, 1);
}

// The reader drains on a timer, as waking it for each record would cost more than the record.
INLINE void submit(void *record)
{
	bpf_ringbuf_submit(record, ring_eighths_used() ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

INLINE void fill_head(struct record_head *head, uint32_t type, const struct thread *thread, uint64_t now_ns)
{
	head->type = type;
	head->cpu = bpf_get_smp_processor_id();
	head->pid = thread ? thread->pid : 0;
	head->tid = thread ? thread->tid : 0;
	head->time_ns = now_ns;
	head->born_ns = thread ? thread->born_ns : 0;
}
