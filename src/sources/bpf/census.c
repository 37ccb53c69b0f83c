// Turns thread records into the events of a thread's life.
#include "sources/bpf/census.h"

#include "base/number.h"
#include "base/vector.h"

_Static_assert((int)RUNNING == STATE_RUNNING && (int)RUNNABLE == STATE_RUNNABLE &&
		       (int)BLOCKED == STATE_BLOCKED,
	       "the programs' states are the model's");

struct member {
	struct record_head last; // Of its latest record.
	struct totals_event totals;
	bool has_name, dead;
};

void census_free(struct census *census)
{
	id_map_for_each (entry, &census->members)
		free(entry->pointer);
	id_map_free(&census->members);
}

static void emit_totals(struct census *census, const struct member *member, uint64_t time_ns)
{
	struct event event = event_for(EVENT_TOTALS, &member->last);

	event.time_ns = time_ns;
	event.totals = member->totals;
	event_emit(census->sink, &event);
}

static void bury(struct census *census, struct member *member)
{
	struct event event = event_for(EVENT_EXIT, &member->last);

	event_emit(census->sink, &event);
	member->dead = true;
	census->alive--;
}

static void give_up_on(struct census *census, struct member *member)
{
	member->totals.state = STATE_LOST;
	emit_totals(census, member, member->last.time_ns);
	bury(census, member);
}

// `birth` is NULL where a thread is first met through a sample.
static struct member *find_or_add(struct census *census, const struct record_head *head,
				  const struct thread_record *birth)
{
	struct member *member = id_map_find(&census->members, (uint32_t)head->tid);

	if (member && head->born_ns <= member->last.born_ns) {
		if (member->dead || head->born_ns < member->last.born_ns)
			return NULL;
		member->last.time_ns = MAX(member->last.time_ns, head->time_ns);
		return member;
	}
	if (!member)
		id_map_put(&census->members, (uint32_t)head->tid, member = NEW(struct member));
	else if (!member->dead)
		give_up_on(census, member);
	*member = (struct member){.last = *head, .totals.since_ns = head->born_ns, .has_name = birth};
	census->alive++;

	struct event event = event_for(EVENT_THREAD, head);
	event.time_ns = head->born_ns;
	if (birth) {
		event.text = birth->name;
		event.thread = (struct thread_event){birth->parent_pid, birth->parent_tid, birth->forked,
						     birth->state};
	}
	event_emit(census->sink, &event);
	return member;
}

bool census_admit(struct census *census, const struct record_head *head)
{
	return find_or_add(census, head, NULL);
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

bool census_take(struct census *census, const struct thread_record *record)
{
	struct member *member = find_or_add(census, &record->head, record);

	if (!member)
		return false;
	if (!TAKE_AS(member->has_name, true)) {
		struct event event = event_for(EVENT_NAME, &record->head);

		event.text = record->name;
		event_emit(census->sink, &event);
	}
	bool taken = record->head.type != RECORD_BIRTH && read_totals(record, &member->totals);
	if (taken)
		emit_totals(census, member, record->head.time_ns);
	if (record->head.type == RECORD_DEATH)
		bury(census, member);
	return taken;
}

bool census_has_process(const struct census *census, int32_t pid)
{
	id_map_for_each (entry, &census->members)
		if (((const struct member *)entry->pointer)->last.pid == pid)
			return true;
	return false;
}

size_t census_count_silent(const struct census *census, uint64_t since_ns)
{
	size_t count = 0;

	id_map_for_each (entry, &census->members) {
		const struct member *member = entry->pointer;

		count += !member->dead && member->last.time_ns < since_ns;
	}
	return count;
}

void census_expire(struct census *census, uint64_t since_ns)
{
	AUTO(vector) VECTOR(struct member *) expired = {0};

	id_map_for_each (entry, &census->members) {
		struct member *member = entry->pointer;

		if (member->last.time_ns < since_ns)
			vector_push(&expired, member);
	}
	vector_for_each (member, &expired) {
		if (!(*member)->dead)
			give_up_on(census, *member);
		id_map_remove(&census->members, (uint32_t)(*member)->last.tid);
		free(*member);
	}
}
