// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Copies the current thread's registers and stack bytes into the ring. All unwinding is the reader's.
// Functions that are not static are verified once, however often they are called.
#pragma once

#include "sources/bpf/program/stack_bounds.h"

enum {
	COPY_BYTES_MAX = 1 << 20,
	UNBOUNDED_COPY_BYTES = 1 << 16, // For a stack whose top is unknown, such as a coroutine's.
	STRIDE_BYTES = 1 << 16,
	USUAL_KERNEL_FRAMES = 32,
};

// Or-ed together as a copy's outcome.
enum { COPY_HOLE = 1, COPY_CUT = 2, COPY_NO_ROOM = 4 };

// By TID: where the reader's walks have found the thread's root frame. Hash maps are preallocated, as before
// Linux 6.1 a sampling program may use no other kind.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 16384);
	__type(key, int32_t);
	__type(value, uint64_t);
} stack_tops SEC(".maps");

INLINE int write_page(int32_t tid, uint64_t now_ns, uint64_t address, uint64_t size, const uint64_t room)
{
	struct page_record *page = bpf_ringbuf_reserve(&ring, sizeof(*page) + room, 0);

	if (!page)
		return COPY_NO_ROOM;
	barrier_var(size);
	if (size > room || bpf_probe_read_user(page->bytes, size, (void *)address)) {
		bpf_ringbuf_discard(page, BPF_RB_NO_WAKEUP);
		return COPY_HOLE;
	}
	*page = (struct page_record){RECORD_PAGE, tid, now_ns, address, size};
	bpf_ringbuf_submit(page, BPF_RB_NO_WAKEUP);
	return 0;
}

// One page that is not resident fails a whole read, so each is read alone.
__noinline int copy_page(int32_t tid, uint64_t now_ns, uint64_t address, uint64_t end)
{
	uint64_t size = MIN(end, (address | (RECORD_PAGE_BYTES - 1)) + 1) - address;

	if (ring_is_full())
		return COPY_NO_ROOM;
	// The verifier wants a constant size for each reservation.
	if (size <= RECORD_PAGE_BYTES / 8)
		return write_page(tid, now_ns, address, size, RECORD_PAGE_BYTES / 8);
	if (size <= RECORD_PAGE_BYTES / 4)
		return write_page(tid, now_ns, address, size, RECORD_PAGE_BYTES / 4);
	if (size <= RECORD_PAGE_BYTES / 2)
		return write_page(tid, now_ns, address, size, RECORD_PAGE_BYTES / 2);
	return write_page(tid, now_ns, address, size, RECORD_PAGE_BYTES);
}

// Two levels of loop, since the verifier steps through every turn of one.
enum { PAGES_A_RUN = 16, RUNS = COPY_BYTES_MAX / RECORD_PAGE_BYTES / PAGES_A_RUN + 1 };

__noinline int copy_run(int32_t tid, uint64_t now_ns, uint64_t address, uint64_t end, int stop_on)
{
#pragma nounroll
	for (int i = 0; i < PAGES_A_RUN && address < end; i++) {
		int outcome = copy_page(tid, now_ns, address, end) & stop_on;

		if (outcome)
			return outcome;
		address = (address | (RECORD_PAGE_BYTES - 1)) + 1;
	}
	return 0;
}

// Copies from `sp` to `top`, or without a top, to the first hole.
__noinline int copy_stack(int32_t tid, uint64_t now_ns, uint64_t sp, uint64_t top)
{
	uint64_t end = top ? MIN(top, sp + COPY_BYTES_MAX) : sp + UNBOUNDED_COPY_BYTES;
	uint64_t address = sp - RED_ZONE_BYTES;
	int stop_on = top ? COPY_NO_ROOM : COPY_NO_ROOM | COPY_HOLE;

	// The red zone may lie on a page that was never touched, which is not the end of the stack.
	if ((address ^ sp) >= RECORD_PAGE_BYTES) {
		copy_page(tid, now_ns, address, sp);
		address = sp & -RECORD_PAGE_BYTES;
	}
#pragma nounroll
	for (int i = 0; i < RUNS && address < end; i++) {
		int outcome = copy_run(tid, now_ns, address, end, stop_on);

		if (outcome)
			return outcome;
		address = (address & -RECORD_PAGE_BYTES) + PAGES_A_RUN * RECORD_PAGE_BYTES;
	}
	return end == top ? 0 : COPY_CUT;
}

// The top of the stack that the kernel or the C library gave the thread, if `sp` is on that. Otherwise 0.
__noinline uint64_t native_top(int32_t tid, uint64_t sp)
{
	struct task_struct *task = bpf_get_current_task_btf();
	uint64_t first_sp = task->mm->start_stack, pointer = thread_pointer(task);

	if (is_below(sp, first_sp))
		return first_sp + 2 * sizeof(uint64_t);
	uint64_t *learned = bpf_map_lookup_elem(&stack_tops, &tid);
	if (learned && sp < *learned && *learned - sp <= COPY_BYTES_MAX)
		return *learned;
	// Coroutines' stacks lie below the control block too. From farther, no copy would reach it anyway.
	return sp <= pointer && pointer - sp <= COPY_BYTES_MAX ? pointer : 0;
}

// Tells the reader where the goroutine left its stack, if it has saved that.
__noinline int report_saved_sp(int32_t tid, uint64_t now_ns, uint64_t g)
{
	struct range stack = go_stack(g);
	uint64_t sp = read_word(g + G_SAVED_SP);
	struct page_record record = {RECORD_TASK_STACK, tid, now_ns, sp, stack.end - sp};

	if (sp < stack.start || sp >= stack.end)
		return 0;
	return bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_NO_WAKEUP) ? COPY_NO_ROOM : 0;
}

// A goroutine's stack, and before it the thread's own if the runtime or C code is running there.
__noinline int copy_go_stacks(int32_t tid, uint64_t now_ns, uint64_t sp, uint64_t m)
{
	enum { ABOVE_G0_BYTES = 8192 }; // Under cgo, the C frames that started the thread.
	uint64_t g = go_current(m);
	struct range stack = go_stack(g);

	if (sp >= stack.start && sp < stack.end)
		return copy_stack(tid, now_ns, sp, stack.end);
	uint64_t top = native_top(tid, sp), g0_top = go_stack(read_word(m)).end;
	if (is_below(sp, g0_top))
		top = top ? MIN(MAX(top, g0_top), g0_top + ABOVE_G0_BYTES) : g0_top + RED_ZONE_BYTES;
	int outcome = copy_stack(tid, now_ns, sp, top);
	if (!g)
		return outcome;
	if (!GO_KEEPS_FP)
		outcome |= report_saved_sp(tid, now_ns, g);
	stack = go_suspended_stack(g);
	return outcome | copy_stack(tid, now_ns, stack.start + RED_ZONE_BYTES, stack.end);
}

// The bytes in use of the goroutine's stack, or 0 if `sp` is on another.
__noinline uint64_t goroutine_depth(uint64_t sp, uint64_t m)
{
	struct range stack = go_stack(go_current(m));

	return sp >= stack.start && sp < stack.end ? stack.end - sp : 0;
}

INLINE uint32_t stride_for(uint64_t depth_bytes)
{
	return 1 + MIN(depth_bytes, COPY_BYTES_MAX) / STRIDE_BYTES;
}

INLINE void read_registers(struct task_struct *task, struct saved_registers *registers)
{
	bpf_probe_read_kernel(registers, sizeof(*registers), (void *)bpf_task_pt_regs(task));
}

// Between exec's new memory and its new registers, the two do not belong together.
INLINE bool has_user_side(struct task_struct *task, const struct thread *thread)
{
	return !(task->flags & (PF_KTHREAD | PF_IO_WORKER)) && task->mm && task->mm->start_stack &&
	       task->self_exec_id == thread->exec_id;
}

// Calls that replace the user stack, or never return, cannot wait for their exit.
INLINE bool can_defer(const struct thread *thread, const struct user_state *registers)
{
	return settings.defer && registers->is_in_call && !thread->result_looks_pending &&
	       call_keeps_stack(registers);
}

// Where the kernel has skipped the program that closes a cookie, it is still open in a later call.
INLINE bool cookie_fits(const struct thread *thread, uint64_t sp, uint64_t ip)
{
	return thread->cookie_sp == sp && thread->cookie_ip == ip;
}

// Looking costs other programs a page fault or two, so after a few misses it is only done now and then.
INLINE uint64_t find_go_thread(struct task_struct *task, struct thread *thread,
			       const struct user_state *registers)
{
	enum { EAGER_LOOKS = 16, LOOK_INTERVAL = 32 };

	if (thread->go_misses < EAGER_LOOKS || thread->go_misses % LOOK_INTERVAL == 0)
		thread->go_thread =
			go_thread(thread_pointer(task), registers->goroutine) ?: thread->go_thread;
	thread->go_misses = thread->go_thread ? 0 : thread->go_misses + 1;
	return thread->go_thread;
}

// Returns the current thread's enum user_side, having written the pages of a copy, or -1 for lack of room.
__noinline int copy_user_side(uint64_t now_ns, int may_defer)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = followed(task);
	int outcome = 0;

	if (!thread)
		return USER_ABSENT;
	if (!has_user_side(task, thread))
		return USER_NONEXISTENT;
	if (!settings.user_stacks)
		return USER_ABSENT;
	struct user_state registers = user_state_of(task);
	if (may_defer && can_defer(thread, &registers)) {
		if (!thread->open_cookie || !cookie_fits(thread, registers.sp, registers.ip))
			thread->open_cookie = ++thread->cookies;
		thread->cookie_sp = registers.sp;
		thread->cookie_ip = registers.ip;
		return USER_DEFERRED;
	}

	uint64_t sp = registers.sp, alternate_top = task->sas_ss_sp + task->sas_ss_size;
	if (sp > task->sas_ss_sp && sp <= alternate_top) {
		outcome = copy_stack(thread->tid, now_ns, sp, alternate_top);
		sp = interrupted_sp(alternate_top);
	}
	uint64_t m = sp ? find_go_thread(task, thread, &registers) : 0;
	if (m) {
		thread->stride = stride_for(goroutine_depth(sp, m));
		outcome |= copy_go_stacks(thread->tid, now_ns, sp, m);
	} else if (sp) {
		uint64_t top = native_top(thread->tid, sp);

		thread->stride = stride_for(top ? top - sp : 0);
		outcome |= copy_stack(thread->tid, now_ns, sp, top);
	}
	return outcome & COPY_NO_ROOM ? -1 : outcome & COPY_CUT ? USER_CUT : USER_COPIED;
}

// Only interpreters.bpf.c has this.
int capture_interpreter(uint64_t now_ns);

INLINE int capture_user_side(uint64_t now_ns, int may_defer)
{
	int side = copy_user_side(now_ns, may_defer);

#ifdef WALKS_INTERPRETERS
	if (side == USER_COPIED || side == USER_CUT)
		capture_interpreter(now_ns);
#endif
	return side;
}

INLINE struct stack_record *reserve(void *context, const uint64_t size, const uint32_t kernel_frames)
{
	const uint32_t room = kernel_frames * sizeof(uint64_t);
	struct stack_record *record = bpf_ringbuf_reserve(&ring, size + room, 0);

	if (!record)
		return NULL;
	long bytes = room ? bpf_get_stack(context, (char *)record + size, room, 0) : 0;
	record->capture.kernel_count = bytes > 0 ? (uint64_t)bytes / sizeof(uint64_t) : 0;
	return record;
}

// Room for the deepest kernel stack would be most of each record, so the rare deep one is taken twice.
INLINE struct stack_record *reserve_with_kernel_side(void *context, const uint64_t size)
{
	struct stack_record *record = reserve(context, size, USUAL_KERNEL_FRAMES);

	if (!record || record->capture.kernel_count < USUAL_KERNEL_FRAMES)
		return record;
	bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
	return reserve(context, size, RECORD_KERNEL_FRAMES);
}

// Reserves a record of `size` bytes with the current thread's stacks, or counts it as dropped.
// `thread` is NULL for one that is not followed, and `user` is what capture_user_side() returned.
INLINE struct stack_record *capture(void *context, const bool with_kernel, uint32_t type, const uint64_t size,
				    const struct thread *thread, uint64_t now_ns, int user)
{
	struct stack_record *record = NULL;

	if (user >= 0 && !ring_is_full())
		record = with_kernel ? reserve_with_kernel_side(context, size) : reserve(context, size, 0);
	if (!record) {
		count_drop();
		return NULL;
	}
	fill_head(&record->head, type, thread, now_ns);
	record->capture.user = user;
	record->capture.cookie = thread ? thread->open_cookie : 0;
	read_registers(bpf_get_current_task_btf(), &record->capture.registers);
	return record;
}
