// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Copies a process's command line at its exec and at its exit, as /proc cannot be read in time for a brief
// one.
#pragma once

#include "sources/bpf/program/state.h"

INLINE void copy_arguments(struct command_record *record, const char *start, uint64_t size)
{
	enum { HALF = RECORD_COMMAND_BYTES / 2 };
	char last = 0;

	record->is_cut = false;
	// A title that is longer than the arguments runs on into the environment's space, up to its own NUL.
	bpf_probe_read_user(&last, 1, start + size - 1);
	if (last) {
		long copied = bpf_probe_read_user_str(record->bytes, sizeof(record->bytes), start);

		record->size = MAX(copied, 0);
	} else if (size <= sizeof(record->bytes)) {
		bpf_probe_read_user(record->bytes, size, start);
		record->size = size;
	} else {
		bpf_probe_read_user(record->bytes, HALF, start);
		bpf_probe_read_user(record->bytes + HALF, HALF, start + size - HALF);
		record->size = sizeof(record->bytes);
		record->is_cut = true;
	}
}

// `task` must be the current one.
static __noinline void report_command(struct task_struct *task, const struct thread *thread, uint64_t now_ns)
{
	uint64_t start = BPF_CORE_READ(task, mm, arg_start), end = BPF_CORE_READ(task, mm, arg_end);

	if (settings.syscalls_only || end <= start || ring_is_tight())
		return;

	struct command_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);

	if (!record)
		return;
	fill_head(&record->head, RECORD_COMMAND, thread, now_ns);
	copy_arguments(record, (const char *)start, end - start);
	submit(record);
}

// For the title of a brief process. Older kernels have released its memory by now, and then nothing is sent.
SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct *task)
{
	struct thread *thread = followed(task);

	(void)ctx;
	if (thread && thread->tid == thread->pid && !controls.stopped)
		report_command(task, thread, bpf_ktime_get_ns());
	return 0;
}
