// Follows threads as they are found, forked, replaced by exec and ended, and says so once each.
#include "sources/perf/thread_tracker.h"

#include "sources/attach.h"
#include "sources/ordered_events.h"

static struct event_sink sink_of(void (*deliver)(void *context, const struct event *event), void *context)
{
	return (struct event_sink){deliver, context};
}

static struct tracked_thread *admit(struct thread_tracker *tracker, const struct event *event)
{
	event_emit(tracker->sink, event);
	return thread_table_add(&tracker->threads, event->pid, event->tid, event->time_ns,
				event->thread.state);
}

struct scan {
	struct thread_tracker *tracker;
	struct order *found;
};

// The thread's state is unknown until the records have been read.
static void enlist(void *context, const struct event *event)
{
	struct scan *scan = context;
	struct tracked_thread *thread =
		thread_table_add(&scan->tracker->threads, event->pid, event->tid, event->time_ns, STATE_LOST);

	thread->is_unannounced = thread->is_unheard = true;
	event_emit(order_sink(scan->found), event);
}

// 0 where unknown.
static uint64_t read_running_ns(const struct tracked_thread *thread)
{
	struct procfs_schedstat counters;

	return procfs_read_schedstat(thread->pid, thread->tid, &counters) ? counters.running_ns : 0;
}

bool thread_tracker_is_starved(const struct tracked_thread *thread)
{
	return thread->is_unheard && thread->state == STATE_RUNNING && thread->found_running_ns &&
	       thread->found_running_ns == read_running_ns(thread);
}

static void announce(void *context, const struct event *found)
{
	struct thread_tracker *tracker = context;
	struct tracked_thread *thread = thread_table_find(&tracker->threads, found->tid);
	struct event event = *found;

	// One that was forked after the start has been announced as such.
	if (event.type != EVENT_THREAD || !thread || !TAKE_AS(thread->is_unannounced, false))
		return;
	if (thread->first_state != STATE_LOST) {
		event.thread.state = thread->first_state;
	} else if (!thread->exited) {
		thread->first_state = thread->state = event.thread.state;
		thread->since_ns = event.time_ns;
		if (thread->state == STATE_RUNNING)
			thread->found_running_ns = read_running_ns(thread);
	}
	event_emit(tracker->sink, &event);
}

bool thread_tracker_attach(struct thread_tracker *tracker, uint64_t start_ns, void (*catch_up)(void *context),
			   void *context, struct error *err)
{
	AUTO(vector) pid_list pids = {0};
	AUTO(order) struct order *found = order_new();

	if (tracker->target->kind == TARGET_COMMAND)
		return true;
	if (!attach_list_processes(tracker->target, &pids, err))
		return false;
	vector_for_each (pid, &pids)
		attach_emit_threads(*pid, start_ns, sink_of(enlist, &(struct scan){tracker, found}));
	catch_up(context);
	order_release(found, start_ns, sink_of(announce, tracker));
	vector_for_each (pid, &pids) {
		attach_emit_maps(*pid, start_ns, tracker->sink);
		catch_up(context);
	}
	return true;
}

static bool is_recordable(const struct thread_tracker *tracker, const struct event *event)
{
	// The idle thread, and threads outside dwell's PID namespace, have no ID.
	return event->tid > 0 && event->pid > 0 && event->pid != tracker->own_pid;
}

static void admit_stranger(struct thread_tracker *tracker, const struct event *sighting)
{
	struct procfs_stat stat = {0};
	struct event event = {.type = EVENT_THREAD,
			      .pid = sighting->pid,
			      .tid = sighting->tid,
			      .cpu = sighting->cpu,
			      .time_ns = sighting->time_ns,
			      .text = sighting->type == EVENT_EXEC ? sighting->text : stat.name,
			      .thread.state = STATE_RUNNING};

	if (procfs_read_stat(event.pid, event.tid, &stat))
		event.thread.parent_pid = event.thread.parent_tid =
			event.tid == event.pid ? stat.parent_pid : event.pid;
	admit(tracker, &event);
	// After a loss the session reads the mappings itself, and uses them only from the time of reading.
	if (sighting->type != EVENT_EXEC && !tracker->has_lost_mappings &&
	    id_map_get(&tracker->threads.live_counts, event.pid) == 1)
		attach_emit_maps(event.pid, event.time_ns, tracker->sink);
}

static struct tracked_thread *find_in_process(const struct thread_tracker *tracker, int32_t pid)
{
	if (!id_map_get(&tracker->threads.live_counts, pid))
		return NULL;
	id_map_for_each (entry, &tracker->threads.by_tid) {
		struct tracked_thread *thread = entry->pointer;

		if (thread->pid == pid && !thread->exited && thread->tid != pid)
			return thread;
	}
	return NULL;
}

struct tracked_thread *thread_tracker_meet(struct thread_tracker *tracker, const struct event *event)
{
	struct tracked_thread *thread = thread_table_find(&tracker->threads, event->tid);

	if (thread)
		return thread->exited ? NULL : thread;
	if (!is_recordable(tracker, event) || event->type == EVENT_EXIT)
		return NULL;
	admit_stranger(tracker, event);
	return thread_table_find(&tracker->threads, event->tid);
}

void thread_tracker_fork(struct thread_tracker *tracker, const struct event *event)
{
	struct tracked_thread *known = thread_table_find_live(&tracker->threads, event->tid);

	if (!is_recordable(tracker, event))
		return;
	if (known && !known->is_unannounced) {
		// /proc lists a thread a moment before its fork is recorded.
		if (known->is_unheard && known->pid == event->pid)
			return;
		// Its exit was lost, and its ID has come round again.
		thread_tracker_exit(tracker, known, event->time_ns);
	}
	admit(tracker, event);
}

void thread_tracker_exec(struct thread_tracker *tracker, struct event *event)
{
	struct thread_table *threads = &tracker->threads;
	// A thread that calls exec takes its leader's ID, once all the others have exited.
	struct tracked_thread *caller =
		thread_table_find_live(threads, event->tid) ? NULL : find_in_process(tracker, event->pid);

	if (caller) {
		struct syscall_state *call = TAKE(caller->call);
		struct tracked_thread *leader =
			thread_table_add(threads, event->pid, event->tid, caller->since_ns, STATE_RUNNING);

		leader->call = call;
		memcpy(leader->state_ns, caller->state_ns, sizeof(leader->state_ns));
		event->exec.old_tid = caller->tid;
		procfs_sampler_forget(tracker->sampler, caller->tid);
		thread_table_remove(threads, caller, event->time_ns);
	}

	struct tracked_thread *thread = thread_tracker_meet(tracker, event);

	if (!thread)
		return;
	thread->saved.time_ns = thread->stack_top = 0;
	thread->exec_ns = event->time_ns;
	thread->awaits_code = true;
	procfs_sampler_forget(tracker->sampler, thread->tid);
	event_emit(tracker->sink, event);
}

void thread_tracker_exit(struct thread_tracker *tracker, struct tracked_thread *thread, uint64_t time_ns)
{
	if (thread->awaits_code)
		event_emit_passing_note(
			tracker->sink, time_ns,
			"a setuid or unreadable program is not recorded, as the kernel drops perf events "
			"at its exec; use sudo and --backend bpf");
	syscall_tracker_abandon(tracker->syscalls, thread, time_ns);
	event_emit(tracker->sink, &(struct event){.type = EVENT_EXIT,
						  .pid = thread->pid,
						  .tid = thread->tid,
						  .cpu = -1,
						  .time_ns = time_ns});
	procfs_sampler_forget(tracker->sampler, thread->tid);
	thread_table_remove(&tracker->threads, thread, time_ns);
}

static void admit_if_new(void *context, const struct event *event)
{
	struct thread_tracker *tracker = context;

	if (!thread_table_find(&tracker->threads, event->tid))
		admit(tracker, event)->is_unheard = true;
}

void thread_tracker_scan_process(struct thread_tracker *tracker, int32_t pid, uint64_t time_ns)
{
	attach_emit_threads(pid, time_ns, sink_of(admit_if_new, tracker));
	attach_emit_maps(pid, time_ns, tracker->sink);
}

void thread_tracker_rescan(struct thread_tracker *tracker, uint64_t time_ns)
{
	AUTO(vector) pid_list pids = {0};

	if (tracker->is_cpu_wide) {
		attach_list_processes(tracker->target, &pids, NULL);
	} else {
		id_map_for_each (entry, &tracker->threads.live_counts)
			vector_push(&pids, (int32_t)entry->key);
	}
	vector_for_each (pid, &pids)
		attach_emit_threads(*pid, time_ns, sink_of(admit_if_new, tracker));
}
