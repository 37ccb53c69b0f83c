// The table of threads, and the events that begin, rename, wake and end them.
#include "timeline/timeline.h"

#include "base/number.h"
#include "timeline/request_sampler.h"
#include "timeline/thread_timeline.h"

// The kernel samples a thread, and has it wake others, for a while after it reports its exit. So this many
// of the threads that ended last are remembered.
enum { ENDED_KEPT = 1024 };

struct timeline {
	struct timeline_options options;
	struct id_map threads;     // By TID.
	struct id_map early_names; // Of threads that have been named but have not been seen to exist.
	struct thread_timeline *ended[ENDED_KEPT]; // Owned here once ended.
	size_t ended_count;
	uint32_t next_index;
	struct request_sampler requests;
};

struct timeline *timeline_new(const struct timeline_options *options)
{
	struct timeline *timeline = NEW(struct timeline);

	timeline->options = *options;
	timeline->requests.sink = &timeline->options.sink;
	return timeline;
}

static struct thread_timeline *find(const struct timeline *timeline, int32_t tid)
{
	return id_map_find(&timeline->threads, (uint32_t)tid);
}

static void forget_ended(struct timeline *timeline, size_t slot)
{
	struct thread_timeline *timeline_thread = TAKE(timeline->ended[slot]);

	if (!timeline_thread)
		return;
	deferred_stacks_give_up(&timeline_thread->deferred_stacks);
	if (find(timeline, timeline_thread->thread.tid) == timeline_thread)
		id_map_remove(&timeline->threads, (uint32_t)timeline_thread->thread.tid);
	thread_timeline_free(timeline_thread);
}

void timeline_free(struct timeline *timeline)
{
	if (!timeline)
		return;
	id_map_for_each (entry, &timeline->threads) {
		struct thread_timeline *timeline_thread = entry->pointer;

		thread_timeline_free(timeline_thread->ended ? NULL : timeline_thread);
	}
	for (size_t slot = 0; slot < ENDED_KEPT; slot++)
		thread_timeline_free(timeline->ended[slot]);
	id_map_free(&timeline->threads);
	id_map_free(&timeline->early_names);
	request_sampler_free(&timeline->requests);
	free(timeline);
}

static void end_thread(struct timeline *timeline, struct thread_timeline *timeline_thread, uint64_t time_ns)
{
	if (!timeline_thread || timeline_thread->ended)
		return;
	size_t slot = timeline->ended_count++ % ENDED_KEPT;
	thread_timeline_end(timeline_thread, time_ns);
	forget_ended(timeline, slot);
	timeline->ended[slot] = timeline_thread;
}

static struct thread_timeline *begin_thread(struct timeline *timeline, const struct event *event,
					    const struct thread_event *how, const char *name)
{
	const struct thread_timeline *parent = how->parent_tid ? find(timeline, how->parent_tid) : NULL;
	// A process's command line and cgroup are kept with its leader, which may not be the thread that
	// forks.
	const struct thread_timeline *origin =
		parent && how->forked ? find(timeline, parent->thread.pid) ?: parent : NULL;
	struct thread thread = {
		.pid = event->pid,
		.tid = event->tid,
		.parent = parent ? parent->index : NO_THREAD,
		.name = catalog_string(timeline->options.catalog, name),
		.command = origin ? origin->thread.command : 0,
		.cgroup = origin ? origin->thread.cgroup : 0,
		.container = origin ? origin->thread.container : 0,
		.start_ns = event->time_ns,
		.end_ns = event->time_ns,
	};

	if (!thread.name && !how->forked)
		thread.name = (string_id)id_map_get(&timeline->early_names, (uint32_t)event->tid);
	if (!thread.name && how->parent_tid)
		thread.name =
			parent ? parent->thread.name
			       : (string_id)id_map_get(&timeline->early_names, (uint32_t)how->parent_tid);
	if (!thread.name && event->tid == 0)
		thread.name = catalog_string(timeline->options.catalog, "swapper");
	id_map_remove(&timeline->early_names, (uint32_t)event->tid);

	struct thread_timeline *timeline_thread =
		thread_timeline_new(&timeline->options, &thread, how->state, !how->forked);
	timeline_thread->index = timeline->next_index++;
	id_map_put(&timeline->threads, (uint32_t)event->tid, timeline_thread);
	thread_timeline_announce(timeline_thread);
	return timeline_thread;
}

static void take_name(struct timeline *timeline, const struct event *event)
{
	struct thread_timeline *timeline_thread = find(timeline, event->tid);
	string_id name = catalog_string(timeline->options.catalog, event->text);

	if (timeline_thread && !timeline_thread->ended)
		thread_timeline_rename(timeline_thread, name);
	else if (name)
		id_map_set(&timeline->early_names, (uint32_t)event->tid, name);
}

static void take_thread(struct timeline *timeline, const struct event *event)
{
	struct thread_timeline *known = find(timeline, event->tid);

	// perf describes the threads that it finds at the start with no time, whether or not they ever run.
	if (!event->time_ns) {
		take_name(timeline, event);
	} else if (!known || known->ended || known->thread.pid != event->pid) {
		end_thread(timeline, known, event->time_ns);
		begin_thread(timeline, event, &event->thread, event->text);
	}
}

// A thread that calls exec takes its leader's ID, and goes on as a new thread under it.
static void take_exec(struct timeline *timeline, const struct event *event)
{
	int32_t old_tid = event->exec.old_tid;
	struct thread_timeline *timeline_thread = find(timeline, event->tid);
	bool changed_id = old_tid && old_tid != event->tid;

	if (changed_id || (timeline_thread && timeline_thread->ended && !timeline->options.rules->sums)) {
		end_thread(timeline, timeline_thread, event->time_ns);
		timeline_thread = begin_thread(timeline, event,
					       &(struct thread_event){.parent_tid = old_tid, .forked = true},
					       event->text);
	}
	if (changed_id)
		end_thread(timeline, find(timeline, old_tid), event->time_ns);
	if (timeline_thread)
		thread_timeline_feed(timeline_thread, event, 0);
	// A brief program may end before its command line is read, and must not keep its parent's.
	if (timeline_thread && timeline_thread->thread.command)
		thread_timeline_set_command(timeline_thread,
					    catalog_string(timeline->options.catalog, event->text));
	take_name(timeline, event);
}

static void take_cgroup(struct timeline *timeline, struct thread_timeline *leader, const struct event *event)
{
	string_id text = catalog_string(timeline->options.catalog, event->text);
	string_id *known = event->type == EVENT_CGROUP ? &leader->thread.cgroup : &leader->thread.container;

	if (TAKE_AS(*known, text) == text)
		return;
	if (event->type == EVENT_CGROUP)
		leader->thread.container = 0;
	thread_timeline_announce(leader);
}

static void take_wake(struct timeline *timeline, const struct event *event, stack_id stack)
{
	struct thread_timeline *woken = find(timeline, event->wake.woken_tid);
	struct waker waker = {.time_ns = event->time_ns, .kind = event->wake.kind, .stack = stack};

	if (!woken)
		return;
	if (waker.kind == WAKER_THREAD || waker.kind == WAKER_OUTSIDER) {
		const struct thread_timeline *timeline_thread =
			event->tid > 0 ? find(timeline, event->tid) : NULL;

		waker.kind = timeline_thread ? WAKER_THREAD : WAKER_OUTSIDER;
		waker.thread = timeline_thread ? timeline_thread->index : 0;
		waker.name = timeline_thread ? timeline_thread->thread.name
					     : catalog_string(timeline->options.catalog, event->text);
	}
	thread_timeline_wake(woken, &waker);
}

static void take_loss(struct timeline *timeline, const struct event *event)
{
	if (!event->loss.since_ns)
		return;
	id_map_for_each (entry, &timeline->threads) {
		struct thread_timeline *timeline_thread = entry->pointer;

		if (event->tid <= 0 || event->tid == timeline_thread->thread.tid)
			thread_timeline_feed(timeline_thread, event, 0);
	}
}

static uint32_t index_of(const struct thread_timeline *timeline_thread)
{
	return timeline_thread ? timeline_thread->index : NO_THREAD;
}

// A request of a sampling period or more has stacks of its own, which would be of no use without it.
static void take_request(struct timeline *timeline, const struct event *event)
{
	const struct request_event *timed = &event->request;
	struct request request = {
		.start_ns = timed->start_ns,
		.duration_ns = timed->duration_ns,
		.runnable_ns = timed->runnable_ns,
		.blocked_ns = timed->blocked_ns,
		.call_start_ns = timed->call_start_ns,
		.call_ns = timed->call_ns,
		.call_target = catalog_raw_target(timeline->options.catalog, event->target),
		.group = catalog_string(timeline->options.catalog, event->text),
		.thread = index_of(find(timeline, event->tid)),
		.last_thread = index_of(find(timeline, timed->last_tid)),
		.count = 1,
		.flags = timed->flags,
	};

	request_sampler_add(&timeline->requests, &request,
			    MIN(timeline->options.rules->attributor.period_ns, NS_PER_MS));
}

void timeline_feed(struct timeline *timeline, const struct event *event, stack_id stack)
{
	struct thread_timeline *timeline_thread = find(timeline, event->tid);

	switch (event->type) {
	case EVENT_THREAD:
		take_thread(timeline, event);
		break;
	case EVENT_NAME:
		take_name(timeline, event);
		break;
	case EVENT_COMMAND:
		if (timeline_thread)
			thread_timeline_set_command(timeline_thread,
						    catalog_string(timeline->options.catalog, event->text));
		break;
	case EVENT_CGROUP:
	case EVENT_CONTAINER:
		if (timeline_thread)
			take_cgroup(timeline, timeline_thread, event);
		break;
	case EVENT_EXEC:
		take_exec(timeline, event);
		break;
	case EVENT_EXIT:
		id_map_remove(&timeline->early_names, (uint32_t)event->tid);
		end_thread(timeline, timeline_thread, event->time_ns);
		break;
	case EVENT_WAKE:
		take_wake(timeline, event, stack);
		break;
	case EVENT_LOSS:
		take_loss(timeline, event);
		break;
	case EVENT_REQUEST:
		take_request(timeline, event);
		break;
	case EVENT_SAMPLE:
	case EVENT_SWITCH:
	case EVENT_SYSCALL:
	case EVENT_WAIT_STACK:
	case EVENT_USER_STACK:
		thread_timeline_feed(
			timeline_thread ?: begin_thread(timeline, event, &(struct thread_event){0}, NULL),
			event, stack);
		break;
	default:
		if (timeline_thread)
			thread_timeline_feed(timeline_thread, event, stack);
	}
}

size_t timeline_thread_count(const struct timeline *timeline)
{
	return timeline->threads.count;
}

void timeline_checkpoint(struct timeline *timeline, uint64_t time_ns)
{
	request_sampler_flush(&timeline->requests);
	id_map_for_each (entry, &timeline->threads)
		thread_timeline_checkpoint(entry->pointer, time_ns);
}

static int compare_indexes(const void *a, const void *b)
{
	return COMPARE((*(struct thread_timeline *const *)a)->index,
		       (*(struct thread_timeline *const *)b)->index);
}

void timeline_cut(struct timeline *timeline, uint64_t time_ns)
{
	request_sampler_flush(&timeline->requests);
	for (size_t slot = 0; slot < ENDED_KEPT; slot++)
		forget_ended(timeline, slot);
	id_map_for_each (entry, &timeline->threads)
		thread_timeline_cut(entry->pointer, time_ns);
}

void timeline_resume(struct timeline *timeline)
{
	AUTO(vector) VECTOR(struct thread_timeline *) alive = {0};

	id_map_for_each (entry, &timeline->threads)
		vector_push(&alive, entry->pointer);
	vector_sort(&alive, compare_indexes);
	timeline->next_index = 0;
	vector_for_each (timeline_thread, &alive) {
		(*timeline_thread)->index = timeline->next_index++;
		thread_timeline_announce(*timeline_thread);
	}
}

void timeline_remap(struct timeline *timeline, struct catalog_remap *remap)
{
	id_map_for_each (entry, &timeline->threads)
		thread_timeline_remap(entry->pointer, remap);
	id_map_for_each (entry, &timeline->early_names)
		entry->value = remap_string(remap, (string_id)entry->value);
}

void timeline_finish(struct timeline *timeline, uint64_t time_ns)
{
	AUTO(vector) VECTOR(struct thread_timeline *) threads = {0};

	request_sampler_flush(&timeline->requests);
	for (size_t slot = 0; slot < ENDED_KEPT; slot++)
		forget_ended(timeline, slot);
	id_map_for_each (entry, &timeline->threads)
		vector_push(&threads, entry->pointer);
	vector_for_each (timeline_thread, &threads)
		end_thread(timeline, *timeline_thread, time_ns);
}
