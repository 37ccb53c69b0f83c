// Follows threads as they are found, forked, replaced by exec and ended, and says so once each.
#include "sources/perf/census.h"

#include "sources/attach.h"
#include "sources/order.h"

static struct event_sink sink_of(void (*deliver)(void *context, const struct event *event), void *context)
{
	return (struct event_sink){deliver, context};
}

static struct member *admit(struct census *census, const struct event *event)
{
	event_emit(census->sink, event);
	return roster_add(&census->roster, event->pid, event->tid, event->time_ns, event->thread.state);
}

struct scan {
	struct census *census;
	struct order *found;
};

// The thread's state is unknown until the records have been read.
static void enlist(void *context, const struct event *event)
{
	struct scan *scan = context;
	struct member *member =
		roster_add(&scan->census->roster, event->pid, event->tid, event->time_ns, STATE_LOST);

	member->is_unannounced = member->is_unheard = true;
	event_emit(order_sink(scan->found), event);
}

// 0 where unknown.
static uint64_t read_running_ns(const struct member *member)
{
	struct procfs_schedstat counters;

	return procfs_read_schedstat(member->pid, member->tid, &counters) ? counters.running_ns : 0;
}

bool census_is_starved(const struct member *member)
{
	return member->is_unheard && member->state == STATE_RUNNING && member->found_running_ns &&
	       member->found_running_ns == read_running_ns(member);
}

static void announce(void *context, const struct event *found)
{
	struct census *census = context;
	struct member *member = roster_find(&census->roster, found->tid);
	struct event event = *found;

	// One that was forked after the start has been announced as such.
	if (event.type != EVENT_THREAD || !member || !TAKE_AS(member->is_unannounced, false))
		return;
	if (member->first_state != STATE_LOST) {
		event.thread.state = member->first_state;
	} else if (!member->exited) {
		member->first_state = member->state = event.thread.state;
		member->since_ns = event.time_ns;
		if (member->state == STATE_RUNNING)
			member->found_running_ns = read_running_ns(member);
	}
	event_emit(census->sink, &event);
}

bool census_attach(struct census *census, uint64_t start_ns, void (*catch_up)(void *context), void *context,
		   struct error *err)
{
	AUTO(vector) pid_list pids = {0};
	AUTO(order) struct order *found = order_new();

	if (census->target->kind == TARGET_COMMAND)
		return true;
	if (!attach_list_processes(census->target, &pids, err))
		return false;
	vector_for_each (pid, &pids)
		attach_emit_threads(*pid, start_ns, sink_of(enlist, &(struct scan){census, found}));
	catch_up(context);
	order_release(found, start_ns, sink_of(announce, census));
	vector_for_each (pid, &pids) {
		attach_emit_maps(*pid, start_ns, census->sink);
		catch_up(context);
	}
	return true;
}

static bool is_recordable(const struct census *census, const struct event *event)
{
	// The idle thread, and threads outside dwell's PID namespace, have no ID.
	return event->tid > 0 && event->pid > 0 && event->pid != census->own_pid;
}

static void admit_stranger(struct census *census, const struct event *sighting)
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
	admit(census, &event);
	if (sighting->type != EVENT_EXEC && id_map_get(&census->roster.live_counts, event.pid) == 1)
		attach_emit_maps(event.pid, event.time_ns, census->sink);
}

static struct member *find_in_process(const struct census *census, int32_t pid)
{
	if (!id_map_get(&census->roster.live_counts, pid))
		return NULL;
	id_map_for_each (entry, &census->roster.members) {
		struct member *member = entry->pointer;

		if (member->pid == pid && !member->exited && member->tid != pid)
			return member;
	}
	return NULL;
}

struct member *census_meet(struct census *census, const struct event *event)
{
	struct member *member = roster_find(&census->roster, event->tid);

	if (member)
		return member->exited ? NULL : member;
	if (!is_recordable(census, event) || event->type == EVENT_EXIT)
		return NULL;
	admit_stranger(census, event);
	return roster_find(&census->roster, event->tid);
}

void census_fork(struct census *census, const struct event *event)
{
	struct member *known = roster_find_live(&census->roster, event->tid);

	if (!is_recordable(census, event))
		return;
	if (known && !known->is_unannounced) {
		// /proc lists a thread a moment before its fork is recorded.
		if (known->is_unheard && known->pid == event->pid)
			return;
		// Its exit was lost, and its ID has come round again.
		census_exit(census, known, event->time_ns);
	}
	admit(census, event);
}

void census_exec(struct census *census, struct event *event)
{
	struct roster *roster = &census->roster;
	// A thread that calls exec takes its leader's ID, once all the others have exited.
	struct member *caller =
		roster_find_live(roster, event->tid) ? NULL : find_in_process(census, event->pid);

	if (caller) {
		struct call_state *call = TAKE(caller->call);
		struct member *leader =
			roster_add(roster, event->pid, event->tid, caller->since_ns, STATE_RUNNING);

		leader->call = call;
		memcpy(leader->state_ns, caller->state_ns, sizeof(leader->state_ns));
		event->exec.old_tid = caller->tid;
		sleeper_forget(census->sleeper, caller->tid);
		roster_remove(roster, caller, event->time_ns);
	}

	struct member *member = census_meet(census, event);

	if (!member)
		return;
	member->kept.time_ns = member->stack_top = 0;
	member->exec_ns = event->time_ns;
	member->awaits_code = true;
	sleeper_forget(census->sleeper, member->tid);
	event_emit(census->sink, event);
}

void census_exit(struct census *census, struct member *member, uint64_t time_ns)
{
	if (member->awaits_code)
		event_emit_note(
			census->sink, time_ns,
			"a setuid or unreadable program is not recorded, as the kernel drops perf events "
			"at its exec; use sudo and --backend bpf");
	calls_abandon(census->calls, member, time_ns);
	event_emit(census->sink, &(struct event){.type = EVENT_EXIT,
						 .pid = member->pid,
						 .tid = member->tid,
						 .cpu = -1,
						 .time_ns = time_ns});
	sleeper_forget(census->sleeper, member->tid);
	roster_remove(&census->roster, member, time_ns);
}

static void admit_if_new(void *context, const struct event *event)
{
	struct census *census = context;

	if (!roster_find(&census->roster, event->tid))
		admit(census, event)->is_unheard = true;
}

void census_rescan(struct census *census, uint64_t time_ns)
{
	AUTO(vector) pid_list pids = {0};

	if (census->target->kind == TARGET_ALL || census->target->kind == TARGET_CGROUP) {
		attach_list_processes(census->target, &pids, NULL);
	} else {
		id_map_for_each (entry, &census->roster.live_counts)
			vector_push(&pids, (int32_t)entry->key);
	}
	vector_for_each (pid, &pids) {
		attach_emit_threads(*pid, time_ns, sink_of(admit_if_new, census));
		attach_emit_maps(*pid, time_ns, census->sink);
	}
}
