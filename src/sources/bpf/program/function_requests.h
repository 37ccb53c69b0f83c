// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Times the outermost calls of a function, from probes near its entry and on its returns. The kernel's return
// probes are of no use: they replace the return address, which crashes Go and breaks exceptions.
#pragma once

#include "sources/bpf/program/request_ring.h"
#include "sources/bpf/program/stack_bounds.h"

struct caller {
	uint64_t goroutine; // Its `g`, or 0.
	int32_t id, unused; // Its process for a goroutine, and otherwise the thread.
};

struct open_call {
	// How far down the stack SP was at its entry. A goroutine's stack moves as it grows.
	uint64_t depth;
	uint64_t return_address, return_depth; // The second is where it keeps that, or 0 if unknown.
	uint64_t may_end_unseen;               // It began with no probe on its return or at its caller.
	struct timed_request request;          // Its start is 0 between calls.
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, OPEN_REQUESTS_MAX);
	__type(key, struct caller);
	__type(value, struct open_call);
} open_calls SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, CALL_SITES_MAX);
	__type(key, struct call_site);
	__type(value, struct call_site_state);
} call_sites SEC(".maps");

struct caller_controls caller_controls;

struct probe_hit {
	struct caller caller;
	uint64_t top, depth; // The stack's top is 0 for a thread's, and the depth is then only for comparing.
};

INLINE struct probe_hit read_hit(struct saved_registers *registers, const struct thread *thread)
{
	uint64_t cookie = bpf_get_attach_cookie(registers);
	struct probe_hit hit = {.caller.id = thread->tid};

	if (cookie & PROBE_IN_GOROUTINE) {
		hit.caller = (struct caller){go_register(registers), thread->pid, 0};
		hit.top = read_word(hit.caller.goroutine + G_STACK_HIGH);
	}
	hit.depth = hit.top - (registers->sp + (cookie & (PROBE_IN_GOROUTINE - 1)));
	return hit;
}

// Tells the reader of a caller that is new.
INLINE bool is_caller_probed(const struct open_call *call, uint64_t entry, const struct thread *thread)
{
	struct call_site site = {entry % RECORD_PAGE_BYTES, call->return_address - entry};
	struct call_site_state *state = bpf_map_lookup_elem(&call_sites, &site);

	if (state)
		return state->standing == CALL_SITE_PROBED;
	bpf_map_update_elem(&call_sites, &site,
			    &(struct call_site_state){call->return_address, thread->pid, CALL_SITE_NEW},
			    BPF_NOEXIST);
	__sync_fetch_and_add(&caller_controls.callers_seen, 1);
	return false;
}

#ifdef __TARGET_ARCH_arm64
// Pointer authentication signs an address in the bits above these.
static const uint64_t RETURN_ADDRESS_MASK = (1ULL << 48) - 1;

INLINE void note_return_address(struct open_call *call, struct saved_registers *registers, uint64_t top)
{
	uint64_t slot_bytes = bpf_get_attach_cookie(registers) >> PROBE_LINK_SLOT_SHIFT;

	(void)top;
	call->return_address = registers->x[30] & RETURN_ADDRESS_MASK;
	call->return_depth = slot_bytes ? call->depth + slot_bytes : 0;
}
#else
static const uint64_t RETURN_ADDRESS_MASK = ~0ULL;

INLINE void note_return_address(struct open_call *call, struct saved_registers *registers, uint64_t top)
{
	(void)registers;
	call->return_address = read_word(top - call->depth);
	call->return_depth = call->depth;
}
#endif

// A call that was left by a longjmp or a panic has most likely had its return address overwritten.
INLINE bool is_still_on_stack(const struct open_call *call, uint64_t top)
{
	return !call->return_depth ||
	       (read_word(top - call->return_depth) & RETURN_ADDRESS_MASK) == call->return_address;
}

static const struct open_call no_call;

SEC("uprobe")
int on_entry(struct saved_registers *registers)
{
	struct thread *thread = followed(bpf_get_current_task_btf());

	if (!thread)
		return 1;
	struct probe_hit hit = read_hit(registers, thread);
	struct open_call *call = bpf_map_lookup_elem(&open_calls, &hit.caller);

	if (!call) {
		bpf_map_update_elem(&open_calls, &hit.caller, &no_call, BPF_NOEXIST);
		call = bpf_map_lookup_elem(&open_calls, &hit.caller);
	}
	if (!call) {
		count_dropped_request();
		return 1;
	}
	if (call->request.record.start_ns) {
		if (hit.depth > call->depth && is_still_on_stack(call, hit.top))
			return 1; // It is recursing.
		__sync_fetch_and_add(
			call->may_end_unseen ? &request_tallies.unseen : &request_tallies.abandoned, 1);
	}
	call->depth = hit.depth;
	note_return_address(call, registers, hit.top);
	call->may_end_unseen =
		!is_caller_probed(call, registers->ip, thread) && caller_controls.returns_are_unprobed;
	begin_request(&call->request, thread, bpf_ktime_get_ns());
	return 1;
}

// Any place that is no deeper than the open call's entry shows that it has ended. Both programs return 1, as
// 0 would hide the hit from everyone else's perf events on that probe.
SEC("uprobe")
int on_exit(struct saved_registers *registers)
{
	struct thread *thread = followed(bpf_get_current_task_btf());

	if (!thread)
		return 1;
	struct probe_hit hit = read_hit(registers, thread);
	struct open_call *call = bpf_map_lookup_elem(&open_calls, &hit.caller);

	if (!call || !call->request.record.start_ns || hit.depth > call->depth)
		return 1;
	// Such a call may have ended long ago, unless this is the probe that its own caller has got since.
	if (call->may_end_unseen && registers->ip - call->return_address > AFTER_CALL_BYTES_MAX) {
		__sync_fetch_and_add(&request_tallies.unseen, 1);
		call->request.record.start_ns = 0;
		return 1;
	}
	extend_request(&call->request, thread, bpf_ktime_get_ns());
	report_request(&call->request.record);
	call->request.record.start_ns = 0;
	return 1;
}

static long report_open_call(void *map, const struct caller *caller, struct open_call *call,
			     const uint64_t *now_ns)
{
	struct request_record record = call->request.record;

	(void)map, (void)caller;
	record.end_ns = *now_ns;
	record.flags = REQUEST_UNFINISHED;
	if (record.start_ns && call->may_end_unseen)
		__sync_fetch_and_add(&request_tallies.unseen, 1);
	else if (record.start_ns)
		report_request(&record);
	return 0;
}

// A call that its thread dies in must not seem to go on until the recording ends.
SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_thread_exit, struct task_struct *task)
{
	struct thread *thread = followed(task);
	struct caller caller = {.id = thread ? thread->tid : 0};
	struct open_call *call = thread ? bpf_map_lookup_elem(&open_calls, &caller) : NULL;
	uint64_t now_ns = bpf_ktime_get_ns();

	(void)ctx;
	if (call) {
		report_open_call(NULL, &caller, call, &now_ns);
		bpf_map_delete_elem(&open_calls, &caller);
	}
	return 0;
}

// The reader runs this at the end.
SEC("syscall")
int sweep_calls(void *context)
{
	uint64_t now_ns = bpf_ktime_get_ns();

	(void)context;
	bpf_for_each_map_elem(&open_calls, report_open_call, &now_ns, 0);
	return 0;
}
