// Sums what is not idle over time, and takes back idle sites while there is nothing.
#include "analysis/waits/only_waits.h"

#include "base/number.h"

enum {
	PERIODS = 32, // Enough to tell a program's start-up from the rest of its run.
	// Idle threads, a runtime's among them, run for well under this share of the time.
	ACTIVE_PERCENT = 2,
	CANDIDATES_MAX = 64,
};

// Running and held-up time in each period.
struct activity {
	float ns[PERIODS];
	float held_up_ns; // In all.
};

struct ledger {
	struct wait_sites *sites;
	double period_ns;
	struct activity *of_thread;
};

static size_t period_of(const struct ledger *ledger, uint64_t time_ns)
{
	return (size_t)MIN((double)saturating_sub(time_ns, ledger->sites->profile->info.start_ns) /
				   ledger->period_ns,
			   PERIODS - 1);
}

static void add_interval(struct ledger *ledger, const struct interval *interval)
{
	struct activity *activity = &ledger->of_thread[interval->thread];
	size_t first = period_of(ledger, interval->start_ns), last = period_of(ledger, interval->end_ns);

	for (size_t period = first; period <= last; period++)
		activity->ns[period] += (float)interval->weight / (float)(last - first + 1);
	if (interval->state == STATE_BLOCKED)
		activity->held_up_ns += (float)interval->weight;
}

static bool awaits_signal(const struct wait_site *site)
{
	return site->standing == SITE_FED && site->kind == WAIT_LOCK;
}

static bool others_have_something_to_show(const struct ledger *ledger, const struct wait_site *site)
{
	size_t first = period_of(ledger, site->first_ns), last = period_of(ledger, site->last_ns), active = 0;
	struct activity others = {0};

	for (uint32_t thread = 0; thread < ledger->sites->profile->threads.count; thread++) {
		// A loop that works and sleeps is slowed by the sleep. One that works and waits for a signal
		// is not.
		if (!awaits_signal(site) && wait_site_has_thread(site, thread))
			continue;
		for (size_t period = first; period <= last; period++)
			others.ns[period] += ledger->of_thread[thread].ns[period];
		others.held_up_ns += ledger->of_thread[thread].held_up_ns;
	}
	for (size_t period = first; period <= last; period++)
		active += others.ns[period] * 100 >= ledger->period_ns * ACTIVE_PERCENT;
	// One long stall is something to show as well.
	return active * 4 > last - first ||
	       others.held_up_ns * 10 >= (double)(site->last_ns - site->first_ns);
}

struct candidate {
	struct wait_site *site;
	unsigned likelihood;
};

// Of being what the program is about: a read, then a sleep, then a futex. Among those, what several threads
// do comes first, then what lies deeper, then what a main thread does. What is named as housekeeping comes
// last.
static unsigned likelihood_of(const struct wait_sites *sites, const struct thread_shapes *shapes,
			      const struct wait_site *site)
{
	const struct thread *thread = &sites->profile->threads.items[site->threads.items[0]];
	unsigned by_kind = site->standing == SITE_ON_TIMER ? 1 : awaits_signal(site) ? 0 : 2;

	if (families_of_path(sites->paths, site->call_site) & IN_FAMILY(HOUSEKEEPING))
		return 0;
	return by_kind << 4 | !site->in_background << 3 | (site->threads.count > 1) << 2 |
	       (site_depth(shapes, site) > 1) << 1 | (thread->tid == thread->pid);
}

static int compare_weights(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return COMPARE(b->site->weight, a->site->weight) ?: COMPARE(a->site, b->site);
}

static int compare_likelihoods(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return COMPARE(b->likelihood, a->likelihood) ?: compare_weights(a, b);
}

static bool may_be_shown(const struct wait_site *site)
{
	if (site->is_overruled || (site->standing != SITE_ON_TIMER && site->standing != SITE_FED))
		return false;
	// The thread that feeds a site is recorded too, and it is the one to look at.
	return !(site->families & IN_FAMILY(EVENT_LOOP)) &&
	       (site->standing == SITE_ON_TIMER || site->weight_by_waker[WAKER_THREAD] <= site->weight / 2);
}

void show_only_waits(struct wait_sites *sites, const struct thread_shapes *shapes)
{
	const struct profile *profile = sites->profile;
	AUTO(vector) VECTOR(struct candidate) candidates = {0};

	vector_for_each (site, &sites->all) {
		// A server without clients is idle, and its timers are too.
		if (site->standing == SITE_SERVING)
			return;
		if (may_be_shown(site))
			vector_push(&candidates,
				    (struct candidate){site, likelihood_of(sites, shapes, site)});
	}
	vector_sort(&candidates, compare_weights);
	candidates.count = MIN(candidates.count, CANDIDATES_MAX);
	vector_sort(&candidates, compare_likelihoods);

	AUTO_FREE struct activity *of_thread = allocate(profile->threads.count + 1, sizeof(*of_thread));
	struct ledger ledger = {
		sites, ((double)saturating_sub(profile->info.end_ns, profile->info.start_ns) + 1) / PERIODS,
		of_thread};
	vector_for_each (interval, &profile->intervals) {
		const struct wait_site *site = wait_site_of(sites, interval);

		if (interval->counter == WALL_TIME &&
		    (site ? !wait_site_is_idle(site) : interval->state == STATE_RUNNING))
			add_interval(&ledger, interval);
	}
	vector_for_each (candidate, &candidates) {
		if (others_have_something_to_show(&ledger, candidate->site))
			continue;
		candidate->site->standing = SITE_HELD_UP;
		candidate->site->only_seemed_idle = true;
		vector_for_each (index, &candidate->site->waits)
			add_interval(&ledger, &profile->intervals.items[*index]);
	}
}
