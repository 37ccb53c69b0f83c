// The recorded threads, with what the collector must know of each to act in time.
#include "sources/perf/roster.h"

#include "base/number.h"

#define DEPARTED_LIFETIME_NS (5 * NS_PER_S)

void roster_init(struct roster *roster)
{
	*roster = (struct roster){0};
	TAILQ_INIT(&roster->unread);
	TAILQ_INIT(&roster->departed);
}

static void release_parts(struct member *member)
{
	kept_stack_free(&member->kept);
	id_map_free(&member->event_ids);
	free(TAKE(member->call));
}

void roster_free(struct roster *roster)
{
	id_map_for_each (entry, &roster->members) {
		release_parts(entry->pointer);
		free(entry->pointer);
	}
	id_map_free(&roster->members);
	id_map_free(&roster->live_counts);
}

struct member *roster_find_live(const struct roster *roster, int32_t tid)
{
	struct member *member = roster_find(roster, tid);

	return member && !member->exited ? member : NULL;
}

static void forget(struct roster *roster, struct member *departed)
{
	TAILQ_REMOVE(&roster->departed, departed, link);
	id_map_remove(&roster->members, departed->tid);
	free(departed);
}

struct member *roster_add(struct roster *roster, int32_t pid, int32_t tid, uint64_t time_ns,
			  enum thread_state state)
{
	struct member *member = roster_find(roster, tid);

	if (member && !member->exited)
		roster_remove(roster, member, time_ns);
	if (member)
		forget(roster, member);

	member = NEW(struct member);
	*member = (struct member){.pid = pid, .tid = tid, .first_state = state, .since_ns = time_ns};
	id_map_put(&roster->members, tid, member);
	id_map_set(&roster->live_counts, pid, id_map_get(&roster->live_counts, pid) + 1);
	roster_set_state(roster, member, time_ns, state);
	return member;
}

void roster_remove(struct roster *roster, struct member *member, uint64_t time_ns)
{
	for (struct member *oldest = TAILQ_FIRST(&roster->departed), *next;
	     oldest && oldest->since_ns + DEPARTED_LIFETIME_NS < time_ns; oldest = next) {
		next = TAILQ_NEXT(oldest, link);
		forget(roster, oldest);
	}
	roster_set_unread(roster, member, false);
	release_parts(member);
	member->exited = true;
	member->since_ns = time_ns;
	TAILQ_INSERT_TAIL(&roster->departed, member, link);
	id_map_set(&roster->live_counts, member->pid, id_map_get(&roster->live_counts, member->pid) - 1);
}

void roster_set_unread(struct roster *roster, struct member *member, bool unread)
{
	if (member->is_unread)
		TAILQ_REMOVE(&roster->unread, member, link);
	if (unread)
		TAILQ_INSERT_TAIL(&roster->unread, member, link);
	member->is_unread = unread;
}

void roster_set_state(struct roster *roster, struct member *member, uint64_t time_ns, enum thread_state state)
{
	member->state_ns[member->state] += excess(time_ns, member->since_ns);
	member->since_ns = MAX(time_ns, member->since_ns);
	member->state = state;
	member->failed_readings = 0;
	roster_set_unread(roster, member, state == STATE_BLOCKED || state == STATE_LOST);
}

uint64_t member_state_ns(const struct member *member, enum thread_state state, uint64_t time_ns)
{
	return member->state_ns[state] + (state == member->state ? excess(time_ns, member->since_ns) : 0);
}
