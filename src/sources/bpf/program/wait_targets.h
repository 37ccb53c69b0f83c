// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Says what a blocked thread is waiting for: as it is woken, or in a sweep.
#pragma once

#include "sources/bpf/program/awaited_files.h"
#include "sources/bpf/program/paths.h"
#include "sources/bpf/program/tasks.h"

static const uint64_t UNTIMED_WAIT = ~0ULL; // One that is part of a slow call, or has not ended.

INLINE bool search_thread(struct search *search, struct task_struct *task, const struct thread *thread)
{
	if (!has_user_side(task, thread))
		return false;
	search->task = address_of(task);
	search->sleep_state = task->__state ?: thread->sleep_state;
	search->stack_top = address_of((void *)bpf_task_pt_regs(task));
	find_awaited_file(search);
	return search->file && search->rank != RANK_UNCERTAIN;
}

// Input overwrites the time of the input before it. But if nothing has been sent since that came, it is
// still unanswered.
INLINE void recall_last_speaker(struct last_input *last, uint64_t file, struct socket_state *socket)
{
	struct last_input now = {READ(struct file, file, f_inode, i_ino),
				 READ(struct tcp_sock, sock_of(file), bytes_sent)};

	socket->last_speaker =
		last->inode == now.inode && last->sent_bytes == now.sent_bytes ? SPOKE_PEER : SPOKE_UNKNOWN;
	*last = now;
}

// Returns whether the other side of a pipe or a lock can have ended the wait.
__noinline int describe_file(const struct search *search, struct last_input *last,
			     struct found_target *target)
{
	if (!search || !last || !target)
		return false;
	struct socket_state *socket = &target->socket;
	uint64_t file = search->file;

	target->kind = kind_of_file(file);
	if (target->kind == FOUND_FILE) {
		target->kind = search->is_lock ? FOUND_FILE_LOCK : FOUND_FILE;
		copy_file_path(file, target);
		return search->is_lock;
	}
	if (target->kind != FOUND_SOCKET)
		return target->kind == FOUND_PIPE && pipe_is_ready(file, search->wants);
	uint64_t sk = sock_of(file);
	if (!read_socket(sk, search->wants, socket)) {
		target->kind = FOUND_NOTHING;
		return false;
	}
	if (socket->side == SIDE_PAIRED) {
		target->kind = FOUND_PIPE;
		return socket->has_input || search->call == CALL_WAITS_TO_WRITE ||
		       (READ(struct sock, sk, sk_shutdown) & RCV_SHUTDOWN);
	}
	if (socket->side == SIDE_ACCEPTED && socket->has_input && socket->family != AF_UNIX)
		recall_last_speaker(last, file, socket);
	// To an event loop, any input from a client is new work.
	if (search->rank == RANK_ENDED_THE_WAIT)
		socket->last_speaker = SPOKE_UNKNOWN;
	read_socket_address(sk, target);
	return false;
}

INLINE bool has_signal(uint64_t address)
{
	struct task_struct *task = (void *)address;

	return (BPF_CORE_READ(task, pending.signal.sig[0]) |
		BPF_CORE_READ(task, signal, shared_pending.signal.sig[0])) &
	       ~BPF_CORE_READ(task, blocked.sig[0]);
}

// Runs in the waker, which for a pipe or a file lock is the process on the other side. Without the wake hook
// it runs in the thread itself, as that resumes.
static __noinline void report_target(struct task_struct *task, struct thread *thread, uint64_t now_ns)
{
	struct search search = {.waited_ns = thread->blocked.weight_ns ?: UNTIMED_WAIT};
	struct target_record *record =
		search_thread(&search, task, thread) ? bpf_ringbuf_reserve(&ring, sizeof(*record), 0) : NULL;

	if (search.was_replaced)
		thread->replaced_in_call_ns = thread->call.time_ns;
	if (!record)
		return;
	struct found_target *target = &record->target;

	fill_head(&record->head, RECORD_TARGET, thread, now_ns);
	clear_target(target);
	bool by_other_side = describe_file(&search, &thread->last_input, target) && settings.wake_hook &&
			     !has_signal(search.task);
	bool has_other_side = target->kind == FOUND_PIPE || target->kind == FOUND_FILE_LOCK;
	if (by_other_side)
		name_process(bpf_get_current_task(), &target->other);
	// After a sweep, the reader has looked for the other side itself.
	if (has_other_side && !by_other_side && thread->blocked.weight_ns &&
	    thread->blocked.start_ns == thread->swept_since_ns)
		bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
	else
		bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
}

static __noinline void find_sleepers_target(struct task_struct *task, const struct thread *thread,
					    struct found_target *target)
{
	struct search search = {.waited_ns = UNTIMED_WAIT};
	struct last_input last = thread->last_input;

	if (search_thread(&search, task, thread))
		describe_file(&search, &last, target);
}
