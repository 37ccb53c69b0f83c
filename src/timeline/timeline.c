// The table of threads, and the events that begin, rename, wake and end them.
#include "timeline/timeline.h"

#include "base/number.h"
#include "timeline/track.h"

// The kernel samples a thread, and has it wake others, for a while after it reports its exit. So this many
// of the threads that ended last are remembered.
enum { ENDED_KEPT = 1024 };

struct timeline {
	struct timeline_options options;
	struct id_map tracks;            // By TID.
	struct id_map early_names;       // Of threads that have been named but have not been seen to exist.
	struct track *ended[ENDED_KEPT]; // Owned here once ended.
	size_t ended_count;
	uint32_t next_index;
};

struct timeline *timeline_new(const struct timeline_options *options)
{
	struct timeline *timeline = NEW(struct timeline);

	timeline->options = *options;
	return timeline;
}

static struct track *find(const struct timeline *timeline, int32_t tid)
{
	return id_map_find(&timeline->tracks, (uint32_t)tid);
}

static void forget_ended(struct timeline *timeline, size_t slot)
{
	struct track *track = TAKE(timeline->ended[slot]);

	if (!track)
		return;
	joiner_give_up(&track->joiner);
	if (find(timeline, track->thread.tid) == track)
		id_map_remove(&timeline->tracks, (uint32_t)track->thread.tid);
	track_free(track);
}

void timeline_free(struct timeline *timeline)
{
	if (!timeline)
		return;
	id_map_for_each (entry, &timeline->tracks) {
		struct track *track = entry->pointer;

		track_free(track->ended ? NULL : track);
	}
	for (size_t slot = 0; slot < ENDED_KEPT; slot++)
		track_free(timeline->ended[slot]);
	id_map_free(&timeline->tracks);
	id_map_free(&timeline->early_names);
	free(timeline);
}

static void end_thread(struct timeline *timeline, struct track *track, uint64_t time_ns)
{
	if (!track || track->ended)
		return;
	size_t slot = timeline->ended_count++ % ENDED_KEPT;
	track_end(track, time_ns);
	forget_ended(timeline, slot);
	timeline->ended[slot] = track;
}

static struct track *begin_thread(struct timeline *timeline, const struct event *event,
				  const struct thread_event *how, const char *name)
{
	const struct track *parent = how->parent_tid ? find(timeline, how->parent_tid) : NULL;
	struct thread thread = {
		.pid = event->pid,
		.tid = event->tid,
		.parent = parent ? parent->index : NO_THREAD,
		.name = catalog_string(timeline->options.catalog, name),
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

	struct track *track = track_new(&timeline->options, &thread, how->state, !how->forked);
	track->index = timeline->next_index++;
	id_map_put(&timeline->tracks, (uint32_t)event->tid, track);
	track_announce(track);
	return track;
}

static void take_name(struct timeline *timeline, const struct event *event)
{
	struct track *track = find(timeline, event->tid);
	string_id name = catalog_string(timeline->options.catalog, event->text);

	if (track && !track->ended)
		track_rename(track, name);
	else if (name)
		id_map_set(&timeline->early_names, (uint32_t)event->tid, name);
}

static void take_thread(struct timeline *timeline, const struct event *event)
{
	struct track *known = find(timeline, event->tid);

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
	struct track *track = find(timeline, event->tid);
	bool changed_id = old_tid && old_tid != event->tid;

	if (changed_id || (track && track->ended && !timeline->options.rules->sums)) {
		end_thread(timeline, track, event->time_ns);
		track = begin_thread(timeline, event,
				     &(struct thread_event){.parent_tid = old_tid, .forked = true},
				     event->text);
	}
	if (changed_id)
		end_thread(timeline, find(timeline, old_tid), event->time_ns);
	if (track)
		track_feed(track, event, 0);
	take_name(timeline, event);
}

static void take_wake(struct timeline *timeline, const struct event *event, stack_id stack)
{
	struct track *woken = find(timeline, event->wake.woken_tid);
	struct waker waker = {.time_ns = event->time_ns, .kind = event->wake.kind, .stack = stack};

	if (!woken)
		return;
	if (waker.kind == WAKER_THREAD || waker.kind == WAKER_OUTSIDER) {
		const struct track *track = event->tid > 0 ? find(timeline, event->tid) : NULL;

		waker.kind = track ? WAKER_THREAD : WAKER_OUTSIDER;
		waker.thread = track ? track->index : 0;
		waker.name =
			track ? track->thread.name : catalog_string(timeline->options.catalog, event->text);
	}
	track_wake(woken, &waker);
}

static void take_loss(struct timeline *timeline, const struct event *event)
{
	if (!event->loss.since_ns)
		return;
	id_map_for_each (entry, &timeline->tracks) {
		struct track *track = entry->pointer;

		if (event->tid <= 0 || event->tid == track->thread.tid)
			track_feed(track, event, 0);
	}
}

void timeline_feed(struct timeline *timeline, const struct event *event, stack_id stack)
{
	struct track *track = find(timeline, event->tid);

	switch (event->type) {
	case EVENT_THREAD:
		take_thread(timeline, event);
		break;
	case EVENT_NAME:
		take_name(timeline, event);
		break;
	case EVENT_EXEC:
		take_exec(timeline, event);
		break;
	case EVENT_EXIT:
		id_map_remove(&timeline->early_names, (uint32_t)event->tid);
		end_thread(timeline, track, event->time_ns);
		break;
	case EVENT_WAKE:
		take_wake(timeline, event, stack);
		break;
	case EVENT_LOSS:
		take_loss(timeline, event);
		break;
	case EVENT_SAMPLE:
	case EVENT_SWITCH:
	case EVENT_SYSCALL:
	case EVENT_WAIT_STACK:
	case EVENT_USER_STACK:
		track_feed(track ?: begin_thread(timeline, event, &(struct thread_event){0}, NULL), event,
			   stack);
		break;
	default:
		if (track)
			track_feed(track, event, stack);
	}
}

size_t timeline_thread_count(const struct timeline *timeline)
{
	return timeline->tracks.count;
}

void timeline_checkpoint(struct timeline *timeline, uint64_t time_ns)
{
	id_map_for_each (entry, &timeline->tracks)
		track_checkpoint(entry->pointer, time_ns);
}

static int compare_indexes(const void *a, const void *b)
{
	return COMPARE((*(struct track *const *)a)->index, (*(struct track *const *)b)->index);
}

void timeline_rotate(struct timeline *timeline, uint64_t time_ns,
		     struct profile_sink (*between)(void *context), void *context)
{
	AUTO(vector) VECTOR(struct track *) alive = {0};

	for (size_t slot = 0; slot < ENDED_KEPT; slot++)
		forget_ended(timeline, slot);
	id_map_for_each (entry, &timeline->tracks) {
		track_cut(entry->pointer, time_ns);
		vector_push(&alive, entry->pointer);
	}
	vector_sort(&alive, compare_indexes);
	timeline->options.sink = between(context);
	timeline->next_index = 0;
	vector_for_each (track, &alive) {
		(*track)->index = timeline->next_index++;
		track_announce(*track);
	}
}

void timeline_transplant(struct timeline *timeline, struct transplant *transplant)
{
	id_map_for_each (entry, &timeline->tracks)
		track_transplant(entry->pointer, transplant);
	id_map_for_each (entry, &timeline->early_names)
		entry->value = transplant_string(transplant, (string_id)entry->value);
}

void timeline_finish(struct timeline *timeline, uint64_t time_ns)
{
	AUTO(vector) VECTOR(struct track *) tracks = {0};

	for (size_t slot = 0; slot < ENDED_KEPT; slot++)
		forget_ended(timeline, slot);
	id_map_for_each (entry, &timeline->tracks)
		vector_push(&tracks, entry->pointer);
	vector_for_each (track, &tracks)
		end_thread(timeline, *track, time_ns);
}
