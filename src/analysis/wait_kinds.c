// Sorts waits into kinds by the names of kernel functions, system calls and library wrappers.
#include "analysis/wait_kinds.h"

#include "base/number.h"
#include "base/text.h"

// Lists of names, with single spaces between. A `*` at the end of one matches any rest.
// Where a stack matches several rows the first wins: a lock taken inside fsync is a wait for the disk.
static const struct signs {
	enum wait_kind kind;
	const char *kernel, *calls;
} signs[] = {
	{WAIT_STOPPED, "do_signal_stop ptrace_stop do_jobctl_trap do_freezer_trap __refrigerator", ""},
	{WAIT_PAGE_FAULT,
	 "handle_mm_fault __handle_mm_fault exc_page_fault asm_exc_page_fault do_user_addr_fault "
	 "do_page_fault filemap_fault do_swap_page handle_userfault",
	 ""},
	{WAIT_CHILD, "do_wait kernel_wait4 kernel_waitid wait_for_vfork_done kernel_clone do_notify_parent",
	 "wait4 waitid waitpid wait3 wait vfork clone clone3 spawnix posix_spawn* system pclose"},
	{WAIT_DISK,
	 "io_schedule* folio_wait_* wait_on_page_* __wait_on_buffer __lock_buffer jbd2_* kjournald2 ext4_* "
	 "xfs_* xlog_* btrfs_* f2fs_* nfs_* fuse_* blk_* blkdev_* submit_bio* bit_wait_io vfs_fsync* "
	 "do_fsync "
	 "balance_dirty_pages* rq_qos_wait iomap_dio_* __iomap_dio_* wb_wait_for_completion "
	 "request_wait_answer rpc_wait_bit_killable",
	 "fsync fdatasync sync syncfs sync_file_range msync pread* pwrite* io_getevents io_pgetevents "
	 "fallocate ftruncate* truncate unlink* rename* mkdir* rmdir getdents* readahead statx newfstatat"},
	{WAIT_POLL,
	 "ep_poll do_epoll_* do_sys_poll do_poll do_select core_sys_select poll_schedule_timeout* "
	 "io_cqring_wait*",
	 "poll ppoll select pselect* epoll_wait epoll_pwait* io_uring_enter runtime.epollwait* "
	 "runtime.netpoll"},
	{WAIT_PIPE_OR_SOCKET,
	 "pipe_read pipe_write pipe_wait* anon_pipe_* fifo_open wait_for_partner unix_* tcp_* udp_* inet_* "
	 "sk_wait_data sk_stream_wait_* sock_* __skb_wait_for_more_packets",
	 "accept accept4 connect recv recvfrom recvmsg recvmmsg send sendto sendmsg sendmmsg splice tee "
	 "mq_timedreceive mq_timedsend msgrcv msgsnd"},
	{WAIT_SLEEP, "do_nanosleep hrtimer_nanosleep* sigsuspend do_sigtimedwait timerfd_read*",
	 "nanosleep clock_nanosleep usleep sleep pause sigsuspend rt_sigsuspend sigtimedwait rt_sigtimedwait "
	 "runtime.usleep*"},
	{WAIT_LOCK,
	 "futex_* __futex_* do_futex rwsem_down_* __mutex_lock* mutex_lock* rt_mutex_* locks_lock_* "
	 "fcntl_setlk do_semtimedop __do_semtimedop",
	 "futex* lll_lock_wait* pthread_mutex_* pthread_cond_* pthread_rwlock_* pthread_barrier_wait "
	 "pthread_join pthread_clockjoin_ex sem_wait sem_timedwait new_sem_wait* flock semop semtimedop "
	 "runtime.futex*"},
};

enum {
	STOPPED_ROW = 0,
	NO_SIGN = COUNT_OF(signs),
	// The C library makes a call through a few helpers below the function that is named for it.
	WRAPPER_DEPTH = 4,
};

// Rows of `signs` plus one, and 0 until worked out.
typedef VECTOR(uint8_t) row_cache;

struct wait_kinds {
	struct paths *paths;
	row_cache of_function, of_kernel_path, of_call;
};

struct wait_kinds *wait_kinds_new(struct paths *paths)
{
	struct wait_kinds *kinds = NEW(struct wait_kinds);

	kinds->paths = paths;
	return kinds;
}

void wait_kinds_free(struct wait_kinds *kinds)
{
	if (!kinds)
		return;
	vector_free(&kinds->of_function);
	vector_free(&kinds->of_kernel_path);
	vector_free(&kinds->of_call);
	free(kinds);
}

static uint8_t *cache_slot(row_cache *cache, uint32_t id)
{
	if (id >= cache->count)
		vector_resize(cache, (size_t)id + 1);
	return &cache->items[id];
}

// A compiler's suffix such as `.isra.0`, or a symbol's version, does not count.
static bool is_listed(const char *list, const char *name)
{
	for (size_t size; *list; list += size + (list[size] == ' ')) {
		size = strcspn(list, " ");
		if (list[size - 1] == '*' ? strncmp(list, name, size - 1) == 0
					  : strncmp(list, name, size) == 0 && strchr(".@", name[size]))
			return true;
	}
	return false;
}

static unsigned row_of_call(const char *name)
{
	unsigned row = 0;

	name += strspn(name, "_");
	if (starts_with(name, "GI_"))
		name += 2 + strspn(name + 2, "_");
	if (starts_with(name, "libc_"))
		name += strlen("libc_");
	while (row < NO_SIGN && !is_listed(signs[row].calls, name))
		row++;
	return row;
}

static unsigned row_of_kernel_function(const char *name)
{
	const char *call = starts_with(name, "__") ? strstr(name, "_sys_") : NULL;
	unsigned row = 0;

	// Entry points are named as `__x64_sys_fsync` is.
	if (call)
		return row_of_call(call + strlen("_sys_"));
	while (row < NO_SIGN && !is_listed(signs[row].kernel, name))
		row++;
	return row;
}

static unsigned row_of_function(struct wait_kinds *kinds, path_id path)
{
	const struct function *function = path_function(kinds->paths, path);
	uint8_t *slot = cache_slot(&kinds->of_function, kinds->paths->nodes.items[path].function);

	if (!*slot)
		*slot = 1 + (function->kind == FUNCTION_KERNEL ? row_of_kernel_function(function->name)
							       : row_of_call(function->name));
	return *slot - 1;
}

// The functions that stop a thread may be inlined into get_signal(), which itself sleeps for nothing else.
static bool sleeps_in_get_signal(const struct paths *paths, path_id path)
{
	while (path && is_listed("schedule __schedule", path_function(paths, path)->name))
		path = paths->nodes.items[path].caller;
	return path && path_function(paths, path)->kind == FUNCTION_KERNEL &&
	       is_listed("get_signal", path_function(paths, path)->name);
}

static unsigned row_of_kernel_side(struct wait_kinds *kinds, path_id path)
{
	const struct path_node *nodes = kinds->paths->nodes.items;
	uint8_t *slot = cache_slot(&kinds->of_kernel_path, path);

	if (!*slot) {
		unsigned row = sleeps_in_get_signal(kinds->paths, path) ? STOPPED_ROW : NO_SIGN;

		for (path_id at = path; at != nodes[path].user_leaf; at = nodes[at].caller)
			row = MIN(row, row_of_function(kinds, at));
		*slot = 1 + row;
	}
	return *slot - 1;
}

static unsigned row_of_user_side(struct wait_kinds *kinds, path_id path)
{
	const struct path_node *nodes = kinds->paths->nodes.items;
	unsigned row = NO_SIGN;

	path = nodes[path].user_leaf;
	for (int i = 0; path && i < WRAPPER_DEPTH && row == NO_SIGN; i++, path = nodes[path].caller)
		row = row_of_function(kinds, path);
	return row;
}

static enum wait_kind kind_of_row(unsigned row)
{
	return row < NO_SIGN ? signs[row].kind : WAIT_OTHER;
}

static enum wait_kind kind_by_names(struct wait_kinds *kinds, const struct span *span)
{
	path_id path = paths_of_stack(kinds->paths, span->stack);
	unsigned row = row_of_kernel_side(kinds, path);

	if (row != NO_SIGN)
		return kind_of_row(row);

	// After a stop or a debugger, a timed wait resumes in a call that does not say what it resumes.
	const char *call = catalog_text(kinds->paths->catalog, span->syscall);
	if (!span->syscall || strcmp(call, "restart_syscall") == 0)
		return kind_of_row(row_of_user_side(kinds, path));

	uint8_t *slot = cache_slot(&kinds->of_call, span->syscall);
	if (!*slot)
		*slot = 1 + row_of_call(call);
	return kind_of_row(*slot - 1);
}

// Shells wait for children in sigsuspend, and make in pselect: the signal that ends the wait tells.
static bool was_ended_by_child(struct wait_kinds *kinds, const struct span *span)
{
	return span->waker_stack &&
	       kind_of_row(row_of_kernel_side(kinds, paths_of_stack(kinds->paths, span->waker_stack))) ==
		       WAIT_CHILD;
}

enum wait_kind wait_kind_of(struct wait_kinds *kinds, const struct span *span)
{
	static const enum wait_kind by_waker[WAKER_KIND_COUNT] = {
		[WAKER_TIMER] = WAIT_SLEEP, [WAKER_DISK] = WAIT_DISK, [WAKER_NETWORK] = WAIT_PIPE_OR_SOCKET};

	if (span->state != STATE_BLOCKED)
		return span->state == STATE_RUNNABLE ? WAIT_CPU_QUEUE : WAIT_OTHER;
	// The source goes by the call, which a stop has interrupted.
	if (span->wait_kind &&
	    row_of_kernel_side(kinds, paths_of_stack(kinds->paths, span->stack)) != STOPPED_ROW)
		return span->wait_kind;

	enum wait_kind kind = kind_by_names(kinds, span);
	if ((kind == WAIT_POLL || kind == WAIT_SLEEP) && was_ended_by_child(kinds, span))
		return WAIT_CHILD;
	return kind != WAIT_OTHER ? kind : by_waker[span->waker_kind];
}

const char *wait_kind_name(enum wait_kind kind)
{
	static const char *const names[WAIT_KIND_COUNT] = {
		"other",          "disk",  "lock",       "sleep",     "poll",
		"pipe or socket", "child", "page fault", "CPU queue", "stopped"};

	return names[kind];
}

const char *state_name(enum thread_state state)
{
	static const char *const names[STATE_COUNT] = {"running", "runnable", "blocked", "lost"};

	return names[state];
}

const char *waker_kind_name(enum waker_kind kind)
{
	static const char *const names[WAKER_KIND_COUNT] = {"unknown", "thread",  "outsider", "timer",
							    "disk",    "network", "interrupt"};

	return names[kind];
}
