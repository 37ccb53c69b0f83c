// The one table of what frames' names mean. A family may have several rows, and each runtime adds its own.
#include "analysis/frame_table.h"

#include "base/number.h"
#include "runtimes/runtime.h"

static const struct family_names common_rows[] = {
	// Stopped by a signal, a tracer or the freezer.
	{FAMILY_STOPPED,
	 .kernel = "do_signal_stop ptrace_stop do_jobctl_trap do_freezer_trap __refrigerator"},
	// Freeing memory before an allocation can go on, or held back at a cgroup's limit.
	{FAMILY_RECLAIM,
	 .kernel = "try_to_free_pages try_to_free_mem_cgroup_pages do_try_to_free_pages shrink_node "
		   "reclaim_throttle throttle_direct_reclaim mem_cgroup_handle_over_high "
		   "__mem_cgroup_handle_over_high try_to_compact_pages mem_cgroup_oom_synchronize"},
	// Reading a page back from swap.
	{FAMILY_SWAP,
	 .kernel = "do_swap_page shmem_swapin_folio swapin_readahead swap_read_folio swap_readpage"},
	// Any other page fault.
	{FAMILY_PAGE_FAULT,
	 .kernel = "handle_mm_fault __handle_mm_fault exc_page_fault asm_exc_page_fault "
		   "do_user_addr_fault do_mem_abort do_page_fault filemap_fault handle_userfault"},
	// Waiting for a child to exec or exit, or telling a parent of that.
	{FAMILY_CHILD,
	 .kernel = "do_wait kernel_wait4 kernel_waitid wait_for_vfork_done kernel_clone do_notify_parent",
	 .calls = "wait4 waitid waitpid wait3 wait vfork clone clone3 spawnix posix_spawn* system pclose"},
	// Block devices and file systems, remote ones too.
	{FAMILY_DISK,
	 .kernel = "io_schedule* folio_wait_* wait_on_page_* __wait_on_buffer __lock_buffer jbd2_* "
		   "kjournald2 ext4_* xfs_* xlog_* btrfs_* f2fs_* nfs_* fuse_* blk_* blkdev_* submit_bio* "
		   "bit_wait_io vfs_fsync* do_fsync balance_dirty_pages* rq_qos_wait iomap_dio_* "
		   "__iomap_dio_* wb_wait_for_completion request_wait_answer rpc_wait_bit_killable",
	 .calls = "fsync fdatasync sync syncfs sync_file_range msync pread* pwrite* io_getevents "
		  "io_pgetevents fallocate ftruncate* truncate unlink* rename* mkdir* rmdir getdents* "
		  "readahead statx newfstatat"},
	// Waiting for any of several descriptors.
	{FAMILY_POLL,
	 .kernel = "ep_poll do_epoll_* do_sys_poll do_poll do_select core_sys_select "
		   "poll_schedule_timeout* io_cqring_wait*",
	 .calls = "poll ppoll select pselect* epoll_wait epoll_pwait* io_uring_enter"},
	// Pipes, sockets and message queues.
	{FAMILY_PIPE_OR_SOCKET,
	 .kernel = "pipe_read pipe_write pipe_wait* anon_pipe_* fifo_open wait_for_partner unix_* tcp_* "
		   "udp_* inet_* sk_wait_data sk_stream_wait_* sock_* __skb_wait_for_more_packets",
	 .calls = "accept accept4 connect recv recvfrom recvmsg recvmmsg send sendto sendmsg sendmmsg "
		  "splice tee mq_timedreceive mq_timedsend msgrcv msgsnd"},
	// Waiting for a time or a signal.
	{FAMILY_SLEEP, .kernel = "do_nanosleep hrtimer_nanosleep* sigsuspend do_sigtimedwait timerfd_read*",
	 .calls = "nanosleep clock_nanosleep usleep sleep pause sigsuspend rt_sigsuspend sigtimedwait "
		  "rt_sigtimedwait"},
	// Futexes, whatever is made of them; file locks; the kernel's own locks.
	{FAMILY_LOCK,
	 .kernel = "futex_* __futex_* do_futex rwsem_down_* __mutex_lock* mutex_lock* rt_mutex_* "
		   "locks_lock_* fcntl_setlk do_semtimedop __do_semtimedop",
	 .calls = "futex* lll_lock_wait* pthread_mutex_* pthread_cond_* pthread_rwlock_* "
		  "pthread_barrier_wait pthread_join pthread_clockjoin_ex sem_wait sem_timedwait "
		  "new_sem_wait* flock semop semtimedop"},

	// A lock that some other thread holds.
	{FAMILY_MUTEX,
	 .kernel = "rwsem_down_* __mutex_lock* mutex_lock* rt_mutex_* locks_lock_* fcntl_setlk futex_lock_pi",
	 .calls = "lll_lock_wait* pthread_mutex_* pthread_rwlock_* mtx_lock flock fcntl* lockf*",
	 .user = "*mutex* *Mutex* *rwlock* *RwLock*"},
	// A condition variable. It may stand for a job, a free resource or a result: the name cannot tell.
	{FAMILY_CONDITION, .calls = "pthread_cond_* cnd_wait cnd_timedwait",
	 .user = "*Condvar* *condvar* *condition_variable*"},
	// Likewise a semaphore, a barrier, or a thread that parks itself.
	{FAMILY_SEMAPHORE, .calls = "sem_wait sem_timedwait sem_clockwait new_sem_wait* pthread_barrier_wait",
	 .user = "*::park*"},
	// A thread that parks waits on a futex of its own, whatever lock or queue it is waiting for.
	{FAMILY_PARKING, .user = "*::park*"},
	// Waiting for a thread to end.
	{FAMILY_JOIN, .calls = "pthread_join pthread_clockjoin* pthread_timedjoin* thrd_join",
	 .user = "*::join std::thread::scoped::scope"},
	// Waiting for a new connection.
	{FAMILY_ACCEPT, .kernel = "inet_csk_accept unix_accept", .calls = "accept accept4"},
	// Sending or connecting. It blocks only if the other end does not keep up.
	{FAMILY_SEND, .kernel = "pipe_write anon_pipe_write sk_stream_wait_* sock_alloc_send_pskb",
	 .calls = "write writev send sendto sendmsg sendmmsg sendfile* connect mq_timedsend msgsnd"},
	// The calls that programs build their main loops on.
	{FAMILY_EVENT_LOOP, .kernel = "ep_poll", .calls = "epoll_wait epoll_pwait*"},
	// Waiting for a signal, with nothing to do until then.
	{FAMILY_SIGNAL_WAIT, .kernel = "sigsuspend do_sigtimedwait signalfd_read*",
	 .calls = "pause sigsuspend rt_sigsuspend sigwait sigwaitinfo sigtimedwait rt_sigtimedwait"},
	// Where libraries' own threads wait for work: Tokio, Rayon, V8's platform and jemalloc.
	{FAMILY_RUNTIME_IDLE,
	 .user = "*::Context::park* *::Parker::park_condvar *::Inner::park_condvar "
		 "rayon_core::sleep::Sleep::sleep *::BlockingPop background_thread_sleep"},
	// Where libraries wait for a result, or for room in a queue.
	{FAMILY_LIBRARY_NEED, .calls = "pthread_barrier_wait",
	 .user = "std::__future_base::* std::future* std::__basic_future* *Sender* *Barrier::wait*"},

	// Words for taking the next job from a queue. They count only where no evidence decides.
	{FAMILY_TAKES_WORK, .any_word = "take pop dequeue idle next job jobs task tasks work"},
	// Words for getting a resource, room in a queue or a result.
	{FAMILY_NEEDS_SOMETHING,
	 .any_word = "acquire borrow checkout lease permit put push enqueue offer submit send emit publish "
		     "future result reply response ack commit flush rpc upstream throttle limiter barrier"},
	// Words for pauses that delay a job.
	{FAMILY_DELAYS_WORK, .any_word = "retry retries backoff throttle ratelimit limit limiter"},
	// Words for what threads do on a timer.
	{FAMILY_HOUSEKEEPING, .any_word = "heartbeat housekeeping housekeeper janitor watchdog ticker tick "
					  "timer periodic interval cron reaper sweeper cleaner metrics stats "
					  "monitor keepalive idle pace pacer think arrival arrivals"},

	// The C library, whose helpers a path leaves out.
	{FAMILY_C_LIBRARY, .binaries = "libc.so* libc-* libpthread* ld-musl*"},
	// It, and the other standard libraries and event loops. A call site is outside all of these.
	{FAMILY_SYSTEM,
	 .user = "*core::ops::function::* __* pthread_* _IO_* syscall read write clock_gettime std::* "
		 "<std::* core::* <core::* "
		 "alloc::* <alloc::* tokio::* <tokio::* mio::* parking_lot* crossbeam* boost::* absl::* uv_*",
	 .binaries = "libc.so* libc-* libpthread* ld-* libm.so* librt* libgcc_s* libstdc++* libc++* libstd-* "
		     "libgomp* libuv* libevent* libglib-* [vdso] linux-vdso*",
	 .sources = "/usr/include/* */include/c++/* /rustc/* */rustlib/*"},
	// A program's thin wrappers of those, whose names say how it waits but not what for.
	{FAMILY_WRAPPER,
	 .all_words = "wait waiting sleep msleep usleep nanosleep nsleep xnanosleep rpl nap pause delay "
		      "futex cond condition variable cv mutex lock unlock sem semaphore sema latch event "
		      "events set block blocking park poll epoll select read write recv send fsync fdatasync "
		      "sync xread xwrite readn writen all full fully exact exactly safe timed timeout "
		      "interruptible until for do my os sys ms us ns msec usec millis micros sec secs s "
		      "seconds module closure lambda operator func fn impl internal inner slow"},
	// What runs before a program's or a thread's own first function.
	{FAMILY_START_UP, .user = "_start start_thread clone clone3 __libc_start_* __clone* __GI___clone*"},
	// The part of that which calls main(). A stripped program's `_start` is the address before it.
	{FAMILY_MAIN_CALLER, .user = "__libc_start_* std::rt::lang_start*"},
	// The kernel's switch to another thread.
	{FAMILY_SCHEDULE, .kernel = "schedule __schedule"},
	// All that lies between a reason to wait or to wake and the place where dwell sees it.
	{FAMILY_SCHEDULER,
	 .kernel = "schedule* __schedule* finish_task_switch* io_schedule* preempt_schedule* bpf_* __bpf_* "
		   "__traceiter_* perf_trace_* try_to_wake_up* wake_up* __wake_up* default_wake_function* "
		   "child_wait_callback*"},
	// The hooks by which dwell took the stack.
	{FAMILY_TRACING, .kernel =
				 "bpf_prog_* bpf_trace_run* __bpf_trace_* __traceiter_* perf_trace_* "
				 "trace_call_bpf* kprobe_perf_func* kprobe_dispatcher* finish_task_switch*"},

	// It sleeps for nothing but a stop, whose own functions may be inlined into it.
	{FAMILY_SIGNAL_DELIVERY, .kernel = "get_signal"},
	// A thread's end.
	{FAMILY_EXIT, .kernel = "do_exit do_group_exit"},
	// An exit, an exec or a core dump ends the process's other threads, whatever they were waiting for.
	{FAMILY_KILLS_THREADS, .kernel = "zap_other_threads zap_process zap_threads"},
	// Where the kernel stops doing the work of whichever thread is on the CPU.
	{FAMILY_INTERRUPT_ENTRY,
	 .kernel = "asm_sysvec_* asm_common_interrupt* fred_sysvec_* fred_extint* run_ksoftirqd* "
		   "__irq_exit_rcu* irq_exit_rcu* flush_smp_call_function_queue* apic_timer_interrupt* "
		   "ret_from_intr* gic_handle_irq* do_interrupt_handler* el1_interrupt*"},
	// Deferred work of timers and disks, which any thread may run when it next allows that. The
	// network's is not here, as over loopback it is the sender's own.
	{FAMILY_INTERRUPT_ENTRY,
	 .kernel = "run_timer_softirq* hrtimer_run_softirq* blk_done_softirq* rcu_core* tasklet_action*"},
	// After these, an interrupt is over and the thread is back at its own work, such as taking a signal.
	{FAMILY_INTERRUPT_EXIT,
	 .kernel = "irqentry_exit* exit_to_user_mode* arm64_exit_to_user_mode* do_notify_resume*"},
	// Whose interrupt it is: a disk's, the network's or a timer's.
	{FAMILY_DISK_COMPLETION, .kernel = "blk_* bio_endio* nvme_* virtblk_* scsi_*"},
	{FAMILY_NETWORK_COMPLETION, .kernel = "net_rx_action* net_tx_action* tcp_* sock_def_*"},
	{FAMILY_TIMER_EXPIRY, .kernel = "hrtimer_* __hrtimer_run_queues* call_timer_fn* run_timer_*"},
};

struct family_rows frame_table_part(size_t index)
{
	return index ? runtimes_frame_families(index - 1)
		     : (struct family_rows){common_rows, COUNT_OF(common_rows)};
}
