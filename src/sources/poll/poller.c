// Rounds of looking at every watched thread.
#include "sources/poll/poller.h"

#include <sys/resource.h>

#include "base/number.h"

#define DORMANT_AFTER_NS (100 * NS_PER_MS)

enum { DORMANT_LOOKS_A_ROUND = 32 };

void poller_init(struct poller *poller, const struct record_options *options, struct event_sink sink)
{
	struct rlimit files = {0};

	getrlimit(RLIMIT_NOFILE, &files);
	*poller = (struct poller){.options = options,
				  .sink = sink,
				  .sleeper = sleeper_new(&options->stacks),
				  .stops = {.stopped = watch_stopped, .context = poller},
				  .random = monotonic_ns() | 1,
				  .descriptors_left = files.rlim_cur / 2};
}

void poller_free(struct poller *poller)
{
	discovery_free(poller);
	sleeper_free(poller->sleeper);
}

void poller_note(struct poller *poller, const char *text)
{
	event_emit_note(poller->sink, poller->round_ns, text);
}

static uint64_t next_random(struct poller *poller)
{
	poller->random ^= poller->random << 13;
	poller->random ^= poller->random >> 7;
	return poller->random ^= poller->random << 17;
}

uint64_t poller_jitter(struct poller *poller, uint64_t ns)
{
	return ns - ns / 4 + next_random(poller) % (ns / 2 + 1);
}

void poller_start(struct poller *poller, const pid_list *pids)
{
	poller->start_ns = poller->round_ns = poller->settled_ns = monotonic_ns();
	poller->may_read = true;
	discovery_exclude_children(poller, getpid());
	vector_for_each (pid, pids) {
		discovery_exclude_children(poller, *pid);
		discovery_add_process(poller, *pid);
	}
}

static bool is_dormant(const struct poller *poller, const struct watched_thread *thread)
{
	const struct account *account = &thread->account;
	uint64_t since_ns = account->totals.since_ns;

	return account_is_waiting(account) && !thread->wants_reading &&
	       (since_ns <= poller->start_ns || excess(account->last.time_ns, since_ns) >= DORMANT_AFTER_NS);
}

// Threads that have long been asleep take turns, so that a large idle pool does not slow the looks at the
// rest.
static void look_at_threads(struct poller *poller, size_t dormant_looks)
{
	size_t count = poller->threads.count, first = poller->next_turn;

	poller->settled_ns = poller->round_ns;
	poller->round_ns = monotonic_ns();
	poller->watched_ns += count * (poller->round_ns - poller->settled_ns);
	for (size_t i = 0; i < count; i++) {
		size_t index = (first + i) % count;
		struct watched_thread *thread = poller->threads.items[index];
		bool takes_turn = is_dormant(poller, thread);

		poller->settled_ns = MIN(poller->settled_ns, thread->account.last.time_ns);
		if (thread->ended || (takes_turn && !dormant_looks))
			continue;
		if (takes_turn && !--dormant_looks)
			poller->next_turn = index + 1;
		watch_look(poller, thread);
		poller->look_count++;
		stops_collect(&poller->stops);
	}
	discovery_update(poller);
	discovery_sweep(poller);
}

void poller_round(struct poller *poller)
{
	look_at_threads(poller, DORMANT_LOOKS_A_ROUND);
}

uint64_t poller_finish(struct poller *poller)
{
	poller->may_stop = false;
	poller->may_read = true;
	look_at_threads(poller, SIZE_MAX);
	// For the waits that the first look passed over.
	look_at_threads(poller, 0);

	uint64_t end_ns = monotonic_ns();

	vector_for_each (thread, &poller->threads)
		if (!(*thread)->ended)
			watch_finish(poller, *thread, end_ns);
	return end_ns;
}
