// Says what each ring's overflow has made unknown.
#include "sources/perf/losses.h"

#include "base/number.h"

#define RESCAN_INTERVAL_NS (500 * NS_PER_MS)

static void declare(const struct losses *losses, uint64_t time_ns, struct loss_event loss)
{
	event_emit(losses->intake->census->sink,
		   &(struct event){.type = EVENT_LOSS, .cpu = -1, .time_ns = time_ns, .loss = loss});
}

static void lose_all_threads(const struct losses *losses, uint64_t time_ns)
{
	struct roster *roster = &losses->intake->census->roster;

	declare(losses, time_ns, (struct loss_event){.since_ns = losses->gap_since_ns});
	id_map_for_each (entry, &roster->members) {
		struct member *member = entry->pointer;

		if (member->exited)
			continue;
		if (member->first_state == STATE_LOST)
			member->first_state = STATE_BLOCKED;
		member->wait_is_sampled = member->is_unheard = member->awaits_code = false;
		calls_lose_switches(losses->calls, member);
		roster_set_state(roster, member, losses->gap_since_ns, STATE_LOST);
	}
}

// Any thread may have run on that CPU meanwhile, so what the other rings say of states is of no use either.
static void lose_switches(struct losses *losses, const struct overflow *overflow)
{
	uint64_t *until_ns = &losses->intake->blind_until_ns;

	if (!*until_ns) {
		losses->gap_since_ns = overflow->since_ns;
		lose_all_threads(losses, overflow->since_ns);
	}
	*until_ns = MAX(*until_ns, overflow->until_ns);
}

// Threads that are still blocked in a call can be read again, for a lower bound.
static void lose_calls(const struct losses *losses, uint64_t until_ns)
{
	struct census *census = losses->intake->census;

	losses->calls->blind_until_ns = MAX(losses->calls->blind_until_ns, until_ns);
	id_map_for_each (entry, &census->roster.members) {
		struct member *member = entry->pointer;

		if (!member->exited && member->state == STATE_BLOCKED)
			roster_set_unread(&census->roster, member, true);
	}
	event_emit_note(census->sink, until_ns,
			"system calls came faster than they could be read, so some slow ones may be missing");
}

void losses_take_overflow(struct losses *losses, const struct overflow *overflow)
{
	enum lane lane = overflow->lane;
	bool of_wakes = lane == LANE_WAKES || lane == LANE_OUTER_WAKES;

	if (of_wakes)
		wakes_count(losses->intake->wakes, lane, overflow->records);
	// These rings are budgets, and nothing relies on having all their records.
	if (of_wakes || lane == LANE_WAIT_STACKS)
		return;
	if (overflow->records)
		declare(losses, losses->now_ns, (struct loss_event){.records = overflow->records});
	if (!overflow->until_ns)
		return;
	if (lane == LANE_TASKS)
		lose_switches(losses, overflow);
	else if (lane == LANE_CLOCK)
		intake_lose_samples(losses->intake, overflow->cpu, overflow->since_ns, overflow->until_ns);
	else if (lane == LANE_CALLS)
		lose_calls(losses, overflow->until_ns);
}

void losses_advance(struct losses *losses, uint64_t time_ns)
{
	uint64_t *until_ns = &losses->intake->blind_until_ns;

	losses->now_ns = time_ns;
	if (!*until_ns || time_ns < *until_ns)
		return;
	// Again, for the threads that began during the gap.
	lose_all_threads(losses, TAKE_AS(*until_ns, 0));
	losses->needs_rescan = true;
}

void losses_mend(struct losses *losses)
{
	uint64_t now_ns = losses->now_ns;

	if (!losses->needs_rescan || now_ns - losses->rescanned_ns < RESCAN_INTERVAL_NS)
		return;
	census_rescan(losses->intake->census, now_ns);
	losses->needs_rescan = false;
	losses->rescanned_ns = now_ns;
}
