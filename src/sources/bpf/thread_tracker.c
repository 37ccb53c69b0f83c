// Turns thread records into the events of a thread's life.
#include "sources/bpf/thread_tracker.h"

#include "base/number.h"
#include "base/vector.h"

_Static_assert((int)RUNNING == STATE_RUNNING && (int)RUNNABLE == STATE_RUNNABLE &&
		       (int)BLOCKED == STATE_BLOCKED,
	       "the programs' states are the model's");

struct tracked_thread {
	struct record_head last; // Of its latest record.
	struct totals_event totals;
	bool has_name, dead;
};

void thread_tracker_free(struct thread_tracker *tracker)
{
	id_map_for_each (entry, &tracker->by_tid)
		free(entry->pointer);
	id_map_free(&tracker->by_tid);
}

static void emit_totals(struct thread_tracker *tracker, const struct tracked_thread *thread, uint64_t time_ns)
{
	struct event event = event_for(EVENT_TOTALS, &thread->last);

	event.time_ns = time_ns;
	event.totals = thread->totals;
	event_emit(tracker->sink, &event);
}

static void bury(struct thread_tracker *tracker, struct tracked_thread *thread)
{
	struct event event = event_for(EVENT_EXIT, &thread->last);

	event_emit(tracker->sink, &event);
	thread->dead = true;
	tracker->alive--;
}

static void give_up_on(struct thread_tracker *tracker, struct tracked_thread *thread)
{
	thread->totals.state = STATE_LOST;
	emit_totals(tracker, thread, thread->last.time_ns);
	bury(tracker, thread);
}

// `birth` is NULL where a thread is first met through a sample.
static struct tracked_thread *find_or_add(struct thread_tracker *tracker, const struct record_head *head,
					  const struct thread_record *birth)
{
	struct tracked_thread *thread = id_map_find(&tracker->by_tid, (uint32_t)head->tid);

	if (thread && head->born_ns <= thread->last.born_ns) {
		if (thread->dead || head->born_ns < thread->last.born_ns)
			return NULL;
		thread->last.time_ns = MAX(thread->last.time_ns, head->time_ns);
		return thread;
	}
	if (!thread)
		id_map_put(&tracker->by_tid, (uint32_t)head->tid, thread = NEW(struct tracked_thread));
	else if (!thread->dead)
		give_up_on(tracker, thread);
	*thread = (struct tracked_thread){.last = *head, .totals.since_ns = head->born_ns, .has_name = birth};
	tracker->alive++;

	struct event event = event_for(EVENT_THREAD, head);
	event.time_ns = head->born_ns;
	if (birth) {
		event.text = birth->name;
		event.thread = (struct thread_event){birth->parent_pid, birth->parent_tid, birth->forked,
						     birth->state};
	}
	event_emit(tracker->sink, &event);
	return thread;
}

bool thread_tracker_admit(struct thread_tracker *tracker, const struct record_head *head)
{
	return find_or_add(tracker, head, NULL);
}

// A sweep reads a thread while other CPUs change it. A torn reading does not add up.
static bool read_totals(const struct thread_record *record, struct totals_event *totals)
{
	uint64_t end_ns = record->head.born_ns;

	for (int state = 0; state < MEASURED_STATES; state++)
		end_ns += record->state_ns[state];
	if (end_ns != record->since_ns || record->state >= MEASURED_STATES)
		return false;
	*totals = (struct totals_event){.since_ns = record->since_ns, .state = record->state};
	memcpy(totals->state_ns, record->state_ns, sizeof(record->state_ns));
	// Dropped samples may stand for time in the run that is still going on.
	if (record->state == RUNNING && record->head.time_ns > record->since_ns) {
		totals->state_ns[RUNNING] += record->head.time_ns - record->since_ns;
		totals->since_ns = record->head.time_ns;
	}
	for (int state = 0; state < MEASURED_STATES; state++) {
		uint64_t dropped_ns = MIN(record->dropped_ns[state], totals->state_ns[state]);

		totals->state_ns[state] -= dropped_ns;
		totals->state_ns[STATE_LOST] += dropped_ns;
	}
	return true;
}

bool thread_tracker_take(struct thread_tracker *tracker, const struct thread_record *record)
{
	struct tracked_thread *thread = find_or_add(tracker, &record->head, record);

	if (!thread)
		return false;
	if (!TAKE_AS(thread->has_name, true)) {
		struct event event = event_for(EVENT_NAME, &record->head);

		event.text = record->name;
		event_emit(tracker->sink, &event);
	}
	// The programs stop counting at the end, and events from after it are not delivered.
	if (tracker->end_ns)
		thread->last.time_ns = MIN(thread->last.time_ns, tracker->end_ns);

	bool taken = record->head.type != RECORD_BIRTH && read_totals(record, &thread->totals);
	if (taken)
		emit_totals(tracker, thread, MIN(record->head.time_ns, thread->last.time_ns));
	if (record->head.type == RECORD_DEATH)
		bury(tracker, thread);
	return taken;
}

bool thread_tracker_has_process(const struct thread_tracker *tracker, int32_t pid)
{
	id_map_for_each (entry, &tracker->by_tid)
		if (((const struct tracked_thread *)entry->pointer)->last.pid == pid)
			return true;
	return false;
}

size_t thread_tracker_count_silent(const struct thread_tracker *tracker, uint64_t since_ns)
{
	size_t count = 0;

	id_map_for_each (entry, &tracker->by_tid) {
		const struct tracked_thread *thread = entry->pointer;

		count += !thread->dead && thread->last.time_ns < since_ns;
	}
	return count;
}

void thread_tracker_expire(struct thread_tracker *tracker, uint64_t since_ns)
{
	AUTO(vector) VECTOR(struct tracked_thread *) expired = {0};

	id_map_for_each (entry, &tracker->by_tid) {
		struct tracked_thread *thread = entry->pointer;

		if (thread->last.time_ns < since_ns)
			vector_push(&expired, thread);
	}
	vector_for_each (thread, &expired) {
		if (!(*thread)->dead)
			give_up_on(tracker, *thread);
		id_map_remove(&tracker->by_tid, (uint32_t)(*thread)->last.tid);
		free(*thread);
	}
}
