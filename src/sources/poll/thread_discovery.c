// Finds the threads and processes to watch, and lets go of those that have ended.
#include "base/number.h"
#include "sources/attach.h"
#include "sources/poll/poller.h"

// Lists are read whenever the kernel has handed out an ID. A move into a cgroup or an adoption takes none, so
// they are also read this often, and so much of such a process can be missed.
#define LISTING_INTERVAL_NS (100 * NS_PER_MS)

enum {
	// The search for adopted orphans takes at most 1% of a CPU, a seventh of what polling may.
	SEARCH_COST_DIVISOR = 100,
};

static struct watched_thread *watch(struct poller *poller, int32_t pid, int32_t tid,
				    const struct procfs_stat *stat)
{
	struct watched_process *process = id_map_find(&poller->processes, pid);
	struct watched_thread *thread = NEW(struct watched_thread);

	if (!process) {
		id_map_put(&poller->processes, pid, process = NEW(struct watched_process));
		process->pid = pid;
		process->awaits_exec = stat->awaits_exec;
	}
	process->thread_count++;
	*thread = (struct watched_thread){
		.account = {.sink = poller->sink,
			    .pid = pid,
			    .tid = tid,
			    .wait_threshold_ns = poller->options->wait_threshold_ns,
			    .is_sampled = poller->options->allow_stops},
		.process = process,
		.schedstat_fd = poller->descriptors_left ? procfs_open(pid, tid, "schedstat") : -1,
		.start_ticks = stat->start_ticks};
	poller->descriptors_left -= thread->schedstat_fd >= 0;
	memcpy(thread->name, stat->name, sizeof(thread->name));
	vector_push(&poller->threads, thread);
	id_map_put(&poller->threads_by_id, tid, thread);
	return thread;
}

// The kernel gives a thread's birth only to 10 ms. That corrects a guess where rounds are further apart.
static uint64_t nearest_birth_ns(uint64_t guess_ns, const struct procfs_stat *stat)
{
	uint64_t tick_ns = NS_PER_S / sysconf(_SC_CLK_TCK);
	uint64_t earliest_ns = stat->start_ticks * tick_ns + monotonic_ns() - clock_ns(CLOCK_BOOTTIME);

	return MIN(MAX(guess_ns, earliest_ns), earliest_ns + tick_ns);
}

// The time and counters that a thread's account starts from: its birth and zeros, or for a thread that is
// older than the last round, that round and its counters now.
static struct thread_poll first_poll(const struct poller *poller, struct thread_poll now,
				     const struct procfs_stat *stat, bool at_start)
{
	uint64_t earliest_ns = poller->settled_ns;
	uint64_t latest_ns = saturating_sub(now.time_ns, now.counters.running_ns + now.counters.runnable_ns);

	if (at_start || latest_ns < earliest_ns) {
		now.time_ns = earliest_ns;
		return now;
	}

	// The counters hold the whole life of a thread that has never blocked.
	uint64_t guess_ns = now.waits ? earliest_ns + (latest_ns - earliest_ns) / 2 : latest_ns;
	uint64_t birth_ns = nearest_birth_ns(guess_ns, stat);

	return (struct thread_poll){.time_ns = MIN(MAX(birth_ns, earliest_ns), latest_ns)};
}

static void add_thread(struct poller *poller, int32_t pid, int32_t tid, struct thread_event how)
{
	struct procfs_status status;
	struct procfs_stat stat;
	struct thread_poll now;

	if (id_map_find(&poller->threads_by_id, tid) || !procfs_read_stat(pid, tid, &stat) ||
	    procfs_has_exited(&stat) || !procfs_read_status(pid, tid, &status) ||
	    !procfs_read_schedstat(pid, tid, &now.counters))
		return;
	now.time_ns = monotonic_ns();
	now.waits = status.waits;

	// A leader's ID returns when another thread calls exec, and must not overlap its former life.
	bool returns = tid == pid && id_map_find(&poller->processes, pid);
	struct thread_poll first = returns ? now : first_poll(poller, now, &stat, !how.forked);
	struct watched_thread *thread = watch(poller, pid, tid, &stat);

	if (tid != pid || !how.parent_tid)
		how.parent_pid = how.parent_tid = tid == pid ? stat.parent_pid : pid;
	account_start(&thread->account, &first);
	thread->held = !how.forked && poller->options->target.kind == TARGET_COMMAND;
	if (!thread->held)
		poll_thread_announce(thread, how);
	// It has called exec already, so the sink must drop the mappings that it copies from the parent.
	if (how.forked && tid == pid && !stat.awaits_exec)
		account_emit(&thread->account, &(struct event){.type = EVENT_EXEC, .text = stat.name});
	poll_thread(poller, thread);
}

static void add_threads(struct poller *poller, int32_t pid, struct thread_event how)
{
	AUTO(vector) pid_list tids = {0};

	procfs_list_threads(pid, &tids);
	vector_for_each (tid, &tids)
		add_thread(poller, pid, *tid, how);
}

void discovery_add_process(struct poller *poller, int32_t pid)
{
	add_threads(poller, pid, (struct thread_event){0});
}

static void add_new_processes(struct poller *poller, const pid_list *pids, int32_t parent_pid,
			      int32_t parent_tid)
{
	vector_for_each (pid, pids)
		if (!id_map_find(&poller->processes, *pid) && *pid != getpid())
			add_threads(poller, *pid,
				    (struct thread_event){parent_pid, parent_tid, .forked = true});
}

static bool is_older(const struct poller *poller, int32_t pid)
{
	return id_map_get(&poller->older_children, pid);
}

// Returns whether it has any, new or not.
static bool add_children(struct poller *poller, int32_t pid, int32_t tid)
{
	AUTO(vector) pid_list children = {0};
	size_t kept = 0;

	procfs_list_children(pid, tid, &children);
	if (!children.count)
		return false;
	vector_for_each (child, &children)
		if (!is_older(poller, *child))
			children.items[kept++] = *child;
	children.count = kept;
	add_new_processes(poller, &children, pid, tid);
	return true;
}

void discovery_exclude_children(struct poller *poller, int32_t pid)
{
	AUTO(vector) pid_list tids = {0}, children = {0};

	procfs_list_threads(pid, &tids);
	vector_for_each (tid, &tids)
		procfs_list_children(pid, *tid, &children);
	vector_for_each (child, &children)
		id_map_set(&poller->older_children, *child, true);
}

// Only a thread that ran can have forked. One that exits leaves its children to another.
static void add_descendants(struct poller *poller)
{
	// New threads join the list meanwhile, so their own descendants are found too.
	for (size_t i = 0; i < poller->threads.count; i++) {
		struct watched_thread *thread = poller->threads.items[i];
		struct watched_process *process = thread->process;

		process->may_adopt |= process->ran;
		if (TAKE_AS(process->ran, false))
			add_threads(poller, process->pid, (struct thread_event){.forked = true});
		if ((TAKE_AS(thread->ran, false) || process->lost_thread) && !thread->ended)
			process->has_had_children |= add_children(poller, process->pid, thread->account.tid);
		process->lost_thread &= thread->ended;
	}
}

// A subreaper, or the first process of a PID namespace, gains children without running. They go to its first
// living thread.
static void add_adopted(struct poller *poller)
{
	uint64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	for (size_t i = 0, count = poller->threads.count; i < count; i++) {
		struct watched_thread *thread = poller->threads.items[i];
		struct watched_process *process = thread->process;

		if (thread->ended || !process->may_adopt || process->searched_ns == poller->round_ns)
			continue;
		process->searched_ns = poller->round_ns;
		process->has_had_children |= add_children(poller, process->pid, thread->account.tid);
		process->may_adopt = process->has_had_children;
	}

	uint64_t cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;

	poller->next_search_ns = poller->round_ns + MAX(LISTING_INTERVAL_NS, SEARCH_COST_DIVISOR * cost_ns);
}

static bool is_listing_due(struct poller *poller)
{
	int64_t newest_id = 0;
	bool changed =
		!procfs_read_sysctl("kernel/ns_last_pid", &newest_id) || newest_id != poller->newest_id;

	poller->newest_id = newest_id;
	// An ID is handed out a little before its thread is listed, so list once more after a change.
	return TAKE_AS(poller->ids_changed, changed) || changed ||
	       poller->round_ns >= poller->next_listing_ns;
}

// For a cgroup or the whole machine. A process that moves into a cgroup leaves its children outside.
static void add_new_members(struct poller *poller)
{
	const struct target *target = &poller->options->target;
	AUTO(vector) pid_list members = {0};

	attach_list_processes(target, &members, NULL);
	vector_for_each (pid, &members)
		if (target->kind == TARGET_CGROUP && !id_map_find(&poller->processes, *pid))
			discovery_exclude_children(poller, *pid);
	add_new_processes(poller, &members, 0, 0);
}

void discovery_update(struct poller *poller)
{
	const struct target *target = &poller->options->target;

	// A cgroup or the whole machine lists adopted processes anyway.
	if ((target->kind == TARGET_COMMAND || target->kind == TARGET_PROCESSES) &&
	    poller->round_ns >= poller->next_search_ns)
		add_adopted(poller);
	if (!is_listing_due(poller))
		return;
	poller->next_listing_ns = poller->round_ns + LISTING_INTERVAL_NS;
	add_descendants(poller);
	// As a subreaper, dwell inherits the command's orphans.
	if (target->kind == TARGET_COMMAND)
		add_children(poller, getpid(), getpid());
	else if (target->kind != TARGET_PROCESSES)
		add_new_members(poller);
}

static void release(struct poller *poller, struct watched_thread *thread)
{
	struct watched_process *process = thread->process;

	if (thread->schedstat_fd >= 0) {
		close(thread->schedstat_fd);
		poller->descriptors_left++;
	}
	procfs_sampler_forget(poller->sampler, thread->account.tid);
	id_map_remove(&poller->threads_by_id, thread->account.tid);
	free(thread->call);
	free(thread);
	process->lost_thread = true;
	process->thread_count--;
}

static void release_if_empty(struct poller *poller, int32_t pid)
{
	struct watched_process *process = id_map_find(&poller->processes, pid);

	if (!process || process->thread_count)
		return;
	procfs_sampler_forget(poller->sampler, pid);
	id_map_remove(&poller->processes, pid);
	id_map_free(&process->maps);
	free(process);
}

void discovery_sweep(struct poller *poller)
{
	AUTO(vector) pid_list shrunk = {0}; // The processes that lose threads.
	size_t kept = 0;

	vector_for_each (thread, &poller->threads) {
		if (!(*thread)->ended) {
			poller->threads.items[kept++] = *thread;
			continue;
		}
		if (!shrunk.count || shrunk.items[shrunk.count - 1] != (*thread)->process->pid)
			vector_push(&shrunk, (*thread)->process->pid);
		release(poller, *thread);
	}
	poller->threads.count = kept;
	vector_for_each (pid, &shrunk) {
		// An exec by another thread ends the leader and then takes its ID, so the process may live
		// on. That can happen in the middle of one listing, but not of two.
		for (int i = 0; i < 2 && id_map_find(&poller->processes, *pid) &&
				!id_map_find(&poller->threads_by_id, *pid);
		     i++)
			add_threads(poller, *pid, (struct thread_event){.forked = true});
		release_if_empty(poller, *pid);
	}
}

void discovery_free(struct poller *poller)
{
	vector_for_each (thread, &poller->threads) {
		int32_t pid = (*thread)->process->pid;

		release(poller, *thread);
		release_if_empty(poller, pid);
	}
	vector_free(&poller->threads);
	id_map_free(&poller->threads_by_id);
	id_map_free(&poller->processes);
	id_map_free(&poller->older_children);
}
