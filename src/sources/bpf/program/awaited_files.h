// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Finds the file that a sleeping thread is waiting for. It reads only the kernel's memory, so it can run in
// the thread's waker or in a sweep.
//
// Loops have two levels, since the verifier steps through every turn of one.
#pragma once

#include "sources/bpf/program/sockets.h"
#include "sources/bpf/program/stack_bounds.h"

#include <linux/magic.h>

// By whether the caller is 32-bit, then by number: an enum call_wait.
uint8_t call_waits[2][RECORD_SYSCALLS] SEC(".data");

enum { LOOP_TURNS = 16, PIDFS_MAGIC = 0x50494446 };

struct search {
	uint64_t task, stack_top;
	uint64_t waited_ns; // What the wait stands for, which bounds the time to spend on it.
	uint64_t position;  // In the stack, list or tree that is being gone through. 0 at its end.
	uint64_t sought[2];
	uint32_t arguments[2];
	uint32_t sleep_state;
	uint32_t call; // enum call_wait
	bool is_in_call;

	uint64_t file; // The best so far.
	uint32_t wants, rank;
	bool is_lock;
	bool was_replaced; // The call's descriptor has come to mean another file.
};

// FOUND_NOTHING for an eventfd and its like.
__noinline int kind_of_file(uint64_t file)
{
	struct inode *inode = READ(struct file, file, f_inode);
	uint32_t type = BPF_CORE_READ(inode, i_mode) & S_IFMT;

	if (type == S_IFSOCK || type == S_IFIFO)
		return type == S_IFSOCK ? FOUND_SOCKET : FOUND_PIPE;
	uint64_t magic = BPF_CORE_READ(inode, i_sb, s_magic);
	return !type || magic == ANON_INODE_FS_MAGIC || magic == PIDFS_MAGIC ? FOUND_NOTHING : FOUND_FILE;
}

// Whether a thread that wanted this of the pipe can go on.
INLINE bool pipe_is_ready(uint64_t file, uint32_t wants)
{
	struct pipe_inode_info *pipe = (void *)private_data(file);
	uint32_t used = BPF_CORE_READ(pipe, head) - BPF_CORE_READ(pipe, tail);

	if (wants & POLLIN)
		return used || !BPF_CORE_READ(pipe, writers);
	return (wants & POLLOUT) && (used < BPF_CORE_READ(pipe, max_usage) || !BPF_CORE_READ(pipe, readers));
}

// Keeps the file if it ranks above the best so far.
__noinline int consider(struct search *search, uint64_t file, uint32_t wants)
{
	enum found_kind kind = kind_of_file(file);
	struct socket_state socket = {0};
	enum poll_rank rank = RANK_NONE;

	if (kind == FOUND_SOCKET && read_socket(sock_of(file), wants, &socket))
		rank = socket_rank(&socket);
	else if (kind == FOUND_PIPE && (wants & MAY_HAVE_ENDED_WAIT) && pipe_is_ready(file, wants))
		rank = RANK_ENDED_THE_WAIT;
	if (search && rank > search->rank) {
		search->file = file;
		search->wants = wants;
		search->rank = rank;
	}
	return 0;
}

// What to look for on a thread's kernel stack.
enum sought { SOUGHT_POINTER, SOUGHT_POLL_TABLE, SOUGHT_FAULT };

// A struct poll_wqueues that is in use: its first entry points back to it, and is on a wait queue.
INLINE bool is_live_poll_table(uint64_t table)
{
	uint64_t wait =
		MEMBER(struct poll_table_entry, MEMBER(struct poll_wqueues, table, inline_entries), wait);

	return (uint64_t)READ(struct wait_queue_entry, wait, private) == table &&
	       (uint64_t)READ(struct wait_queue_entry, wait, entry.prev, next) ==
		       MEMBER(struct wait_queue_entry, wait, entry);
}

INLINE bool is_fault(uint64_t fault, uint64_t mm)
{
	struct vm_area_struct *area = READ(struct vm_fault, fault, vma);
	uint64_t address = READ(struct vm_fault, fault, address);

	return address && address % RECORD_PAGE_BYTES == 0 && (uint64_t)BPF_CORE_READ(area, vm_mm) == mm &&
	       address >= BPF_CORE_READ(area, vm_start) && address < BPF_CORE_READ(area, vm_end);
}

// Moves down one word, and returns whether the sought thing is there.
__noinline int step_down_stack(struct search *search, uint32_t sought)
{
	enum { FLAG_BITS = 3 }; // The kernel keeps flags in the low bits of a file that a call has borrowed.

	if (!search)
		return false;
	uint64_t address = search->position -= sizeof(uint64_t), word = kernel_word(address);

	if ((int64_t)word >= 0) // Not one of the kernel's addresses.
		return false;
	if (sought == SOUGHT_POINTER)
		return (word & ~(uint64_t)FLAG_BITS) == search->sought[0] || word == search->sought[1];
	if (sought == SOUGHT_POLL_TABLE)
		return word == search->task &&
		       is_live_poll_table(address - bpf_core_field_offset(struct poll_wqueues, polling_task));
	return is_fault(address - bpf_core_field_offset(struct vm_fault, vma), search->sought[0]);
}

__noinline int search_stack_run(struct search *search, uint32_t sought)
{
#pragma nounroll
	for (int i = 0; i < LOOP_TURNS; i++)
		if (step_down_stack(search, sought))
			return true;
	return false;
}

// Leaves `position` at the outermost match. What is sought belongs to the call's first few frames, and the
// largest of those, select()'s, end within 3 KiB even after the kernel's random offset.
__noinline int search_stack(struct search *search, uint32_t sought)
{
	enum { RUNS = 3072 / sizeof(uint64_t) / LOOP_TURNS };

	if (!search)
		return false;
	uint64_t sp = sleeping_kernel_sp(search->task);

	search->position = search->stack_top;
#pragma nounroll
	for (int i = 0; i < RUNS && search->position > sp; i++)
		if (search_stack_run(search, sought))
			return search->position >= sp;
	return false;
}

INLINE int64_t references_to(uint64_t file)
{
	if (bpf_core_field_exists(((struct file___6_13 *)0)->f_ref))
		return READ(struct file___6_13, file, f_ref.refcnt.counter) + 1;
	return READ(struct file___6_1, file, f_count.counter);
}

// The file that the call is using, or 0. Another thread may have closed the descriptor during the wait, and
// opened something else under its number. But a call keeps its own file or socket in a local variable, and
// where threads share descriptors it holds a reference too.
__noinline uint64_t file_in_use(struct search *search, uint32_t fd)
{
	uint64_t file = search ? file_of_descriptor(search->task, fd) : 0;

	if (!file)
		return 0;
	bool is_shared = READ(struct task_struct, search->task, files, count.counter) > 1;
	search->sought[0] = file;
	search->sought[1] = kind_of_file(file) == FOUND_SOCKET ? private_data(file) : file;
	search->was_replaced =
		(is_shared && references_to(file) < 2) || !search_stack(search, SOUGHT_POINTER);
	return search->was_replaced ? 0 : file;
}

// Considers the poll table's entry at `position`, and moves on. `sought[0]` is the end of the entries.
__noinline int step_through_poll(struct search *search)
{
	if (!search || search->position >= search->sought[0])
		return false;
	uint64_t entry = search->position;

	search->position += bpf_core_type_size(struct poll_table_entry);
	consider(search, (uint64_t)READ(struct poll_table_entry, entry, filp),
		 (READ(struct poll_table_entry, entry, key) & (POLLIN | POLLOUT)) | MAY_HAVE_ENDED_WAIT);
	return true;
}

__noinline int consider_poll_entries(struct search *search, uint64_t first, uint64_t end)
{
	enum { ENTRIES_A_PAGE = 64 };

	if (!search)
		return 0;
	search->position = first;
	search->sought[0] = end;
#pragma nounroll
	for (int i = 0; i < ENTRIES_A_PAGE && step_through_poll(search); i++)
		continue;
	return 0;
}

// poll() and select() list the files that they wait for in a table on their stack, and then in pages.
INLINE void search_poll(struct search *search)
{
	if (!search_stack(search, SOUGHT_POLL_TABLE))
		return;
	uint64_t table = search->position - bpf_core_field_offset(struct poll_wqueues, polling_task);
	uint64_t first = MEMBER(struct poll_wqueues, table, inline_entries),
		 count = READ(struct poll_wqueues, table, inline_index);
	struct poll_table_page *page = READ(struct poll_wqueues, table, table);

	// This is how a library reads or writes with a timeout.
	if (count == 1) {
		search->file = (uint64_t)READ(struct poll_table_entry, first, filp);
		search->wants = (READ(struct poll_table_entry, first, key) & (POLLIN | POLLOUT)) |
				MAY_HAVE_ENDED_WAIT;
		return;
	}
	consider_poll_entries(search, first, first + count * bpf_core_type_size(struct poll_table_entry));
	for (int i = 0; i < 2 && page; i++, page = BPF_CORE_READ(page, next))
		consider_poll_entries(search, MEMBER(struct poll_table_page, page, entries),
				      (uint64_t)BPF_CORE_READ(page, entry));
}

// False if it is no item of the set in `sought[0]`, which another thread may be changing.
__noinline int consider_epoll_item(struct search *search, uint64_t item, uint32_t flags)
{
	if (!search || (uint64_t)READ(struct epitem, item, ep) != search->sought[0])
		return false;
	uint32_t wants = READ(struct epitem, item, event.events) & (POLLIN | POLLOUT);

	// With EPOLLONESHOT an item stays in the set after its event, and wants nothing.
	if (wants)
		consider(search, (uint64_t)READ(struct epitem, item, ffd.file), wants | flags);
	return true;
}

// The next node of a red-black tree, or 0.
__noinline uint64_t next_in_tree(uint64_t node)
{
	enum { HEIGHT = 20, COLOUR_BITS = 3 };
	uint64_t next = (uint64_t)READ(struct rb_node, node, rb_right);

	if (next) {
#pragma nounroll
		for (int i = 0; i < HEIGHT && next; i++) {
			node = next;
			next = (uint64_t)READ(struct rb_node, node, rb_left);
		}
		return node;
	}
#pragma nounroll
	for (int i = 0; i < HEIGHT; i++, node = next) {
		next = READ(struct rb_node, node, __rb_parent_color) & ~(uint64_t)COLOUR_BITS;
		if ((uint64_t)READ(struct rb_node, next, rb_right) != node)
			return next;
	}
	return 0;
}

// Returns whether to go on.
__noinline int search_epoll_run(struct search *search)
{
	enum { WAITED_NS_A_RUN = 500000 }; // A run takes about 5 us, so this keeps the cost near 1%.

	if (!search)
		return false;
#pragma nounroll
	for (int i = 0; i < LOOP_TURNS; i++) {
		if (search->rank >= RANK_OUTSTANDING ||
		    !consider_epoll_item(search, search->position - bpf_core_field_offset(struct epitem, rbn),
					 0))
			return false;
		search->position = next_in_tree(search->position);
	}
	search->waited_ns -= MIN(search->waited_ns, WAITED_NS_A_RUN);
	return search->waited_ns > 0;
}

// First what has become ready, and then as many of the others as there is time for.
INLINE void search_epoll(struct search *search)
{
	enum { READY_ITEMS = 4 }; // The first one that is ready wakes the thread.
	uint64_t file = file_in_use(search, search->arguments[0]), set = private_data(file);
	uint64_t head = MEMBER(struct eventpoll, set, rdllist),
		 link = (uint64_t)READ(struct list_head, head, next);

	if (!file)
		return;
	search->sought[0] = set;
#pragma nounroll
	for (int i = 0; i < READY_ITEMS && link != head;
	     i++, link = (uint64_t)READ(struct list_head, link, next))
		consider_epoll_item(search, link - bpf_core_field_offset(struct epitem, rdllink),
				    MAY_HAVE_ENDED_WAIT);
	search->position = (uint64_t)READ(struct eventpoll, set, rbr.rb_leftmost);
#pragma nounroll
	for (int i = 0; i < POLLED_DESCRIPTORS_MAX / LOOP_TURNS && search_epoll_run(search); i++)
		continue;
}

INLINE void search_fault(struct search *search)
{
	search->sought[0] = (uint64_t)READ(struct task_struct, search->task, mm);
	if (search_stack(search, SOUGHT_FAULT))
		search->file = (uint64_t)READ(struct vm_fault,
					      search->position - bpf_core_field_offset(struct vm_fault, vma),
					      vma, vm_file);
}

// A function of its own, so that the registers are off the stack during the search.
__noinline int read_call(struct search *search)
{
	struct user_state registers = {0};

	if (!search)
		return 0;
	read_user_state(search->stack_top, &registers);
	uint64_t number = (uint32_t)registers.syscall;

	search->is_in_call = registers.syscall >= 0;
	search->arguments[0] = registers.arguments[0];
	search->arguments[1] = registers.arguments[1];
	barrier_var(number);
	if (number < RECORD_SYSCALLS && registers.is_in_call)
		search->call = registers.is_32_bit ? call_waits[1][number] : call_waits[0][number];
	return 0;
}

INLINE void search_descriptor(struct search *search, bool awaits_storage)
{
	uint32_t call = search->call;
	bool reads_second = call == CALL_WAITS_IN_SENDFILE && awaits_storage;
	bool writes = call == CALL_WAITS_TO_WRITE || call == CALL_WAITS_IN_SENDFILE;
	uint64_t file = file_in_use(search, reads_second ? search->arguments[1] : search->arguments[0]);

	// Sockets and pipes wait interruptibly. Otherwise the call is waiting for a page or for memory.
	if (awaits_storage && kind_of_file(file) != FOUND_FILE)
		return;
	search->file = file;
	search->wants = (writes ? POLLOUT : POLLIN) | MAY_HAVE_ENDED_WAIT;
	search->is_lock = call == CALL_WAITS_IN_FLOCK ||
			  (call == CALL_WAITS_IN_FCNTL && is_waiting_lock_command(search->arguments[1]));
}

// Given the task, its state and the top of its kernel stack, where its registers are, fills in any `file`.
__noinline int find_awaited_file(struct search *search)
{
	if (!search)
		return 0;
	bool awaits_storage = search->sleep_state & TASK_UNINTERRUPTIBLE;

	read_call(search);
	if (search->call == CALL_WAITS_IN_POLL || search->call == CALL_WAITS_IN_SELECT)
		search_poll(search);
	else if (search->call == CALL_WAITS_IN_EPOLL)
		search_epoll(search);
	else if (search->call)
		search_descriptor(search, awaits_storage);
	else if (!search->is_in_call && awaits_storage)
		search_fault(search);
	return 0;
}
