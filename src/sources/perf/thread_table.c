// The recorded threads, with what the collector must know of each to act in time.
#include "sources/perf/thread_table.h"

#include "base/number.h"

// A thread still switches after its exit's record, for as long as freeing its memory takes: seconds, for
// hundreds of gigabytes.
#define DEPARTED_LIFETIME_NS (5 * NS_PER_S)

void thread_table_init(struct thread_table *threads)
{
	*threads = (struct thread_table){0};
	TAILQ_INIT(&threads->unread);
	TAILQ_INIT(&threads->departed);
}

static void release_parts(struct tracked_thread *thread)
{
	saved_stack_free(&thread->saved);
	saved_stack_free(&thread->running_frames);
	id_map_free(&thread->event_ids);
	free(TAKE(thread->call));
}

void thread_table_free(struct thread_table *threads)
{
	id_map_for_each (entry, &threads->by_tid) {
		release_parts(entry->pointer);
		free(entry->pointer);
	}
	id_map_free(&threads->by_tid);
	id_map_free(&threads->live_counts);
}

struct tracked_thread *thread_table_find_live(const struct thread_table *threads, int32_t tid)
{
	struct tracked_thread *thread = thread_table_find(threads, tid);

	return thread && !thread->exited ? thread : NULL;
}

static void forget(struct thread_table *threads, struct tracked_thread *departed)
{
	TAILQ_REMOVE(&threads->departed, departed, link);
	id_map_remove(&threads->by_tid, departed->tid);
	free(departed);
}

struct tracked_thread *thread_table_add(struct thread_table *threads, int32_t pid, int32_t tid,
					uint64_t time_ns, enum thread_state state)
{
	struct tracked_thread *thread = thread_table_find(threads, tid);

	if (thread && !thread->exited)
		thread_table_remove(threads, thread, time_ns);
	if (thread)
		forget(threads, thread);

	thread = NEW(struct tracked_thread);
	*thread = (struct tracked_thread){.pid = pid, .tid = tid, .first_state = state, .since_ns = time_ns};
	id_map_put(&threads->by_tid, tid, thread);
	id_map_set(&threads->live_counts, pid, id_map_get(&threads->live_counts, pid) + 1);
	thread_table_set_state(threads, thread, time_ns, state);
	return thread;
}

void thread_table_remove(struct thread_table *threads, struct tracked_thread *thread, uint64_t time_ns)
{
	for (struct tracked_thread *oldest = TAILQ_FIRST(&threads->departed), *next;
	     oldest && oldest->since_ns + DEPARTED_LIFETIME_NS < time_ns; oldest = next) {
		next = TAILQ_NEXT(oldest, link);
		forget(threads, oldest);
	}
	thread_table_set_unread(threads, thread, false);
	release_parts(thread);
	thread->exited = true;
	thread->since_ns = time_ns;
	TAILQ_INSERT_TAIL(&threads->departed, thread, link);
	id_map_set(&threads->live_counts, thread->pid, id_map_get(&threads->live_counts, thread->pid) - 1);
}

void thread_table_set_unread(struct thread_table *threads, struct tracked_thread *thread, bool unread)
{
	if (thread->is_unread)
		TAILQ_REMOVE(&threads->unread, thread, link);
	if (unread)
		TAILQ_INSERT_TAIL(&threads->unread, thread, link);
	thread->is_unread = unread;
}

void thread_table_set_state(struct thread_table *threads, struct tracked_thread *thread, uint64_t time_ns,
			    enum thread_state state)
{
	thread->state_ns[thread->state] += saturating_sub(time_ns, thread->since_ns);
	thread->since_ns = MAX(time_ns, thread->since_ns);
	thread->state = state;
	thread->failed_procfs_samples = 0;
	thread_table_set_unread(threads, thread, state == STATE_BLOCKED || state == STATE_LOST);
}

uint64_t tracked_thread_state_ns(const struct tracked_thread *thread, enum thread_state state,
				 uint64_t time_ns)
{
	return thread->state_ns[state] +
	       (state == thread->state ? saturating_sub(time_ns, thread->since_ns) : 0);
}
