// Says what each ring's overflow has made unknown.
#include "sources/perf/lost_records.h"

#include "base/number.h"

// A rescan reads all the target's threads and mappings, which must not add to a lasting overload.
#define RESCAN_INTERVAL_NS (500 * NS_PER_MS)

static void declare(const struct losses *losses, uint64_t time_ns, struct loss_event loss)
{
	event_emit(losses->dispatch->tracker->sink,
		   &(struct event){.type = EVENT_LOSS, .cpu = -1, .time_ns = time_ns, .loss = loss});
}

static void lose_all_threads(const struct losses *losses, uint64_t time_ns)
{
	struct thread_table *threads = &losses->dispatch->tracker->threads;

	declare(losses, time_ns, (struct loss_event){.since_ns = losses->gap_since_ns});
	id_map_for_each (entry, &threads->by_tid) {
		struct tracked_thread *thread = entry->pointer;

		if (thread->exited)
			continue;
		if (thread->first_state == STATE_LOST)
			thread->first_state = STATE_BLOCKED;
		thread->wait_is_sampled = thread->is_unheard = thread->awaits_code = false;
		syscall_tracker_lose_switches(losses->syscalls, thread);
		thread_table_set_state(threads, thread, losses->gap_since_ns, STATE_LOST);
	}
}

// Any thread may have run on that CPU meanwhile, so what the other rings say of states is of no use either.
static void lose_switches(struct losses *losses, const struct overflow *overflow)
{
	uint64_t *until_ns = &losses->dispatch->blind_until_ns;

	declare(losses, overflow->since_ns, (struct loss_event){.mappings_until_ns = overflow->until_ns});
	losses->dispatch->tracker->has_lost_mappings = true;
	if (!*until_ns) {
		losses->gap_since_ns = overflow->since_ns;
		lose_all_threads(losses, overflow->since_ns);
	}
	*until_ns = MAX(*until_ns, overflow->until_ns);
}

// A thread that is still blocked in a call gets a new procfs sample, which shows how long it lasts at least.
static void lose_syscalls(const struct losses *losses, uint64_t until_ns)
{
	struct thread_tracker *tracker = losses->dispatch->tracker;

	losses->syscalls->blind_until_ns = MAX(losses->syscalls->blind_until_ns, until_ns);
	id_map_for_each (entry, &tracker->threads.by_tid) {
		struct tracked_thread *thread = entry->pointer;

		if (!thread->exited && thread->state == STATE_BLOCKED)
			thread_table_set_unread(&tracker->threads, thread, true);
	}
	event_emit_passing_note(
		tracker->sink, until_ns,
		"system calls came faster than they could be read, so some slow ones may be missing");
}

void losses_take_overflow(struct losses *losses, const struct overflow *overflow)
{
	enum ring_kind ring_kind = overflow->ring_kind;
	bool of_wakes = ring_kind == RING_WAKES || ring_kind == RING_OUTER_WAKES;

	if (of_wakes)
		wakes_count(losses->dispatch->wakes, ring_kind, overflow->records);
	// These rings are meant to overflow, as their size limits the cost. No time is measured from them.
	if (of_wakes || ring_kind == RING_WAIT_STACKS)
		return;
	if (overflow->records)
		declare(losses, losses->now_ns, (struct loss_event){.records = overflow->records});
	if (!overflow->until_ns)
		return;
	if (ring_kind == RING_TASKS)
		lose_switches(losses, overflow);
	else if (ring_kind == RING_CLOCK)
		record_dispatch_lose_samples(losses->dispatch, overflow->cpu, overflow->since_ns,
					     overflow->until_ns);
	else if (ring_kind == RING_SYSCALLS)
		lose_syscalls(losses, overflow->until_ns);
}

void losses_advance(struct losses *losses, uint64_t time_ns)
{
	uint64_t *until_ns = &losses->dispatch->blind_until_ns;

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
	thread_tracker_rescan(losses->dispatch->tracker, now_ns);
	losses->needs_rescan = false;
	losses->rescanned_ns = now_ns;
}
