// Polls every watched thread in rounds, from the first to the last.
#include "sources/poll/poller.h"

#include <sys/resource.h>

#include "base/number.h"

// A thread that has slept for a hundred usual rounds is likely to sleep through the next too.
#define DORMANT_AFTER_NS (100 * NS_PER_MS)

// Polling a sleeper takes under 2 us, so these fit in a round's share of a 1 ms period.
enum { DORMANT_POLLS_A_ROUND = 32 };

void poller_init(struct poller *poller, const struct record_options *options, struct event_sink sink)
{
	struct rlimit files = {0};

	getrlimit(RLIMIT_NOFILE, &files);
	*poller = (struct poller){.options = options,
				  .sink = command_tracker_sink(&poller->commands),
				  .commands.sink = sink,
				  .sampler = procfs_sampler_new(&options->stacks),
				  .stops = {.stopped = poll_thread_stopped, .context = poller},
				  .random = monotonic_ns() | 1,
				  .descriptors_left = files.rlim_cur / 2};
}

void poller_free(struct poller *poller)
{
	discovery_free(poller);
	command_tracker_free(&poller->commands);
	procfs_sampler_free(poller->sampler);
}

void poller_start(struct poller *poller, const pid_list *pids)
{
	const struct target *target = &poller->options->target;

	poller->start_ns = poller->round_ns = poller->settled_ns = poller->polled_ns = monotonic_ns();
	poller->may_read = true;
	discovery_exclude_children(poller, getpid());
	vector_for_each (pid, pids) {
		// With --children, a child that was forked since the listing must not be left out as an old
		// one.
		if (!target->tree_root_count || target->tree_root_count < target->pid_count)
			discovery_exclude_children(poller, *pid);
		discovery_add_process(poller, *pid);
	}
}

static bool is_dormant(const struct poller *poller, const struct watched_thread *thread)
{
	const struct account *account = &thread->account;
	uint64_t since_ns = account->totals.since_ns;

	return account_is_waiting(account) && !thread->wants_procfs_sample &&
	       (since_ns <= poller->start_ns ||
		saturating_sub(account->last.time_ns, since_ns) >= DORMANT_AFTER_NS);
}

// Threads that have long been asleep take turns, so that a large idle pool does not slow the polls of the
// rest.
static void poll_threads(struct poller *poller, size_t dormant_polls)
{
	size_t count = poller->threads.count, first = poller->next_turn;

	poller->settled_ns = poller->round_ns;
	poller->round_ns = monotonic_ns();
	poller_notice_stall(poller, poller->round_ns);
	poller->watched_ns += count * (poller->round_ns - poller->settled_ns);
	for (size_t i = 0; i < count; i++) {
		size_t index = (first + i) % count;
		struct watched_thread *thread = poller->threads.items[index];
		bool takes_turn = is_dormant(poller, thread);

		poller->settled_ns = MIN(poller->settled_ns, thread->account.last.time_ns);
		if (thread->ended || (takes_turn && !dormant_polls))
			continue;
		if (takes_turn && !--dormant_polls)
			poller->next_turn = index + 1;
		poll_thread(poller, thread);
		poller->poll_count++;
		stops_collect(&poller->stops);
	}
	discovery_update(poller);
	discovery_sweep(poller);
	// Dated at the round's start, as an exec that is noticed later may be dated back to this round's
	// poll.
	command_tracker_update(&poller->commands, poller->round_ns);
}

void poller_round(struct poller *poller)
{
	poll_threads(poller, DORMANT_POLLS_A_ROUND);
}

uint64_t poller_finish(struct poller *poller)
{
	poller->may_stop = false;
	poller->may_read = true;
	poll_threads(poller, SIZE_MAX);
	// A thread that had been switching often was not read in that round, and may be in a long wait now.
	poll_threads(poller, 0);

	uint64_t end_ns = monotonic_ns();

	command_tracker_flush(&poller->commands, end_ns);
	vector_for_each (thread, &poller->threads)
		if (!(*thread)->ended)
			poll_thread_finish(poller, *thread, end_ns);
	return end_ns;
}
