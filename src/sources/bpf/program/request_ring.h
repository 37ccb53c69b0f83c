// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Timing one request, and reporting it. Requests have a ring of their own, so that many of them cannot crowd
// out stacks, nor stacks them.
#pragma once

#include "sources/bpf/program/state.h"

#include "model/request_flags.h"
#include "sources/bpf/request_records.h"

enum { OPEN_REQUESTS_MAX = 1 << 16 };

struct request_tallies request_tallies;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} request_ring SEC(".maps");

struct timed_request {
	struct request_record record;
	uint64_t runnable_before_ns, blocked_before_ns; // The first thread's totals at the start.
};

INLINE void begin_request(struct timed_request *request, const struct thread *thread, uint64_t now_ns)
{
	request->record = (struct request_record){
		.start_ns = now_ns, .pid = thread->pid, .tid = thread->tid, .last_tid = thread->tid};
	request->runnable_before_ns = thread->state_ns[RUNNABLE];
	request->blocked_before_ns = thread->state_ns[BLOCKED];
}

INLINE void extend_request(struct timed_request *request, const struct thread *thread, uint64_t now_ns)
{
	bool is_first = thread->tid == request->record.tid;

	request->record.last_tid = thread->tid;
	request->record.runnable_ns = is_first ? thread->state_ns[RUNNABLE] - request->runnable_before_ns : 0;
	request->record.blocked_ns = is_first ? thread->state_ns[BLOCKED] - request->blocked_before_ns : 0;
	request->record.end_ns = now_ns;
}

INLINE void count_dropped_request(void)
{
	__sync_fetch_and_add(&request_tallies.dropped, 1);
}

INLINE void report_request(struct request_record *record)
{
	if (bpf_ringbuf_output(&request_ring, record, sizeof(*record), BPF_RB_NO_WAKEUP))
		count_dropped_request();
}
