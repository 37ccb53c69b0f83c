// Follows a site's waits to the threads that ended them.
#include "analysis/waits/contention.h"

#include "base/number.h"

enum {
	FULL_CHECK_THREADS_MAX = 256,
	WAKES_CHECKED_MAX = 1024,
	USUAL_WAKER_WAITS = 8, // Among rivals, so many in a row by one waker are hardly ever chance.
	// Rivals release a resource in the same function as a holder that never has to wait. Where they do
	// less than this share of that, they are workers that now and then submit a job.
	RELEASES_PERCENT = 25,
};

struct rivalry {
	const struct wait_sites *sites;
	const struct wait_site *site;
	function_id release; // Where the site's own threads end its waits, if they often do.
};

static bool was_ended_by_thread(const struct interval *wait)
{
	return wait->waker_kind == WAKER_THREAD && wait->waker_thread != wait->thread;
}

static function_id waking_function(const struct wait_sites *sites, const struct interval *wait)
{
	if (!wait->waker_stack)
		return 0;

	path_id path = call_site_of(sites->paths, paths_of_stack(sites->paths, wait->waker_stack));
	return sites->paths->nodes.items[path].function;
}

static function_id find_release(const struct wait_sites *sites, const struct wait_site *site)
{
	AUTO(id_map) struct id_map counts = {0};
	size_t wakes = 0;

	for (size_t i = 0; i < site->waits.count; i += site->waits.count / WAKES_CHECKED_MAX + 1) {
		const struct interval *wait = &sites->profile->intervals.items[site->waits.items[i]];
		function_id function = was_ended_by_thread(wait) ? waking_function(sites, wait) : 0;

		wakes += function != 0;
		if (function && wait_site_has_thread(site, wait->waker_thread))
			id_map_set(&counts, function, id_map_get(&counts, function) + 1);
	}

	struct id_entry most = {0};
	id_map_for_each (entry, &counts)
		most = entry->value > most.value ? *entry : most;
	return most.value * 100 >= wakes * RELEASES_PERCENT ? (function_id)most.key : 0;
}

static bool are_on_one_futex(const struct catalog *catalog, const struct interval *a,
			     const struct interval *b)
{
	return a && b && a->lock && b->lock &&
	       condition_identity(catalog, a->lock) == condition_identity(catalog, b->lock);
}

// As it does when it takes the same resource on another path.
static bool waker_waits_on_same_futex(const struct wait_sites *sites, const struct interval *wait)
{
	const size_t *first = &sites->first_of_thread[wait->waker_thread];

	for (size_t at = first[0]; wait->lock && at < MIN(first[1], first[0] + CHAIN_MAX); at++) {
		const struct wait_site *other = &sites->all.items[sites->of_threads.items[at]];

		if (are_on_one_futex(sites->profile->catalog, wait,
				     wait_site_last_before(sites, other, wait->waker_thread, UINT64_MAX)))
			return true;
	}
	return false;
}

static stack_id common_stack(const struct catalog *catalog, stack_id a, stack_id b)
{
	while (a != b) {
		if (a > b)
			a = catalog->stacks.items[a].caller;
		else
			b = catalog->stacks.items[b].caller;
	}
	return a;
}

// Two threads whose stacks part within one function run the same loop. Those that part at one call do not:
// that is how a thread's start routine calls whatever it was given.
static bool waker_runs_same_loop(const struct wait_sites *sites, const struct interval *wait)
{
	const struct thread *waiter = &sites->profile->threads.items[wait->thread],
			    *waker = &sites->profile->threads.items[wait->waker_thread];
	struct paths *paths = sites->paths;

	if (!wait->waker_stack || waiter->pid != waker->pid || waiter->tid == waiter->pid ||
	    waker->tid == waker->pid)
		return false;

	stack_id shared = common_stack(sites->profile->catalog, wait->stack, wait->waker_stack);
	path_id waiting = paths_of_stack(paths, wait->stack),
		waking = paths_of_stack(paths, wait->waker_stack);
	path_id fork = common_caller(paths, waiting, waking);
	// The last thread to come to a barrier opens it from within the very call in which the others wait.
	if (call_site_of(paths, waiting) && call_site_of(paths, waiting) == call_site_of(paths, waking))
		return true;
	return fork > paths_of_stack(paths, shared) && is_own_code(paths, fork);
}

static bool waker_is_rival(const struct rivalry *rivalry, const struct interval *wait)
{
	const struct wait_sites *sites = rivalry->sites;

	return wait_site_has_thread(rivalry->site, wait->waker_thread) ||
	       waker_waits_on_same_futex(sites, wait) || waker_runs_same_loop(sites, wait) ||
	       (rivalry->release && waking_function(sites, wait) == rivalry->release);
}

static bool has_its_usual_waker(const struct rivalry *rivalry, const struct interval *wait)
{
	const struct interval *earlier = wait;

	for (int i = 0; i < USUAL_WAKER_WAITS && earlier; i++) {
		earlier =
			wait_site_last_before(rivalry->sites, rivalry->site, wait->thread, earlier->start_ns);
		if (earlier && earlier->waker_thread != wait->waker_thread)
			return false;
	}
	return true;
}

// The stages of a pipeline may all run the same code. But there each thread is always woken by the one before
// it, and that leads back to a source. Rivals wake one another in a circle, or in any order.
static bool leads_back_to_source(const struct rivalry *rivalry, const struct interval *wait)
{
	uint32_t first = wait->thread;

	for (int hop = 0; hop < CHAIN_MAX; hop++) {
		const struct interval *earlier = wait_site_last_before(rivalry->sites, rivalry->site,
								       wait->waker_thread, wait->end_ns);

		if (!earlier || !has_its_usual_waker(rivalry, wait) || !was_ended_by_thread(earlier) ||
		    earlier->waker_thread == first ||
		    are_on_one_futex(rivalry->sites->profile->catalog, wait, earlier))
			return false;
		if (!waker_is_rival(rivalry, earlier))
			return true;
		wait = earlier;
	}
	return false;
}

// An event loop's wait that ran into its timeout brought no work: PostgreSQL sleeps that way, lock in hand.
static bool awaited_work(const struct wait_site *site, const struct interval *wait)
{
	return site->standing == SITE_SERVING || site->standing == SITE_IDLE ||
	       (site->standing == SITE_FED && (site->families & IN_FAMILY(EVENT_LOOP)) &&
		wait->waker_kind != WAKER_TIMER);
}

// 1 if a rival was at work at that moment, -1 if the thread waited to be given work, and 0 if unknown.
static int vote(const struct rivalry *rivalry, struct moment moment)
{
	const struct interval *wait = moment.wait;

	// The waker may have been ahead in the same queue. Idle workers wake one another too, once the first
	// of them has been given something.
	for (int hop = 0; hop < CHAIN_MAX; hop++) {
		if (!was_ended_by_thread(wait))
			return hop && wait->waker_kind == WAKER_OUTSIDER ? -1 : 0;
		if (!waker_is_rival(rivalry, wait))
			return -1;

		const struct interval *own = wait_at(rivalry->sites, wait->waker_thread, moment.time_ns);
		const struct wait_site *site = wait_site_of(rivalry->sites, own);
		if (site && (site == rivalry->site ||
			     are_on_one_futex(rivalry->sites->profile->catalog, wait, own))) {
			wait = own;
			continue;
		}
		// But a wait that is part of the work is behind a rival even then, as behind a database's
		// session that waits for its client in the middle of a transaction.
		if (site && awaited_work(site, own) && rivalry->site->standing != SITE_HELD_UP)
			return -1;
		return leads_back_to_source(rivalry, wait) ? -1 : 1;
	}
	return 1;
}

bool site_is_contended(const struct wait_sites *sites, const struct wait_site *site)
{
	struct rivalry rivalry = {.sites = sites, .site = site, .release = find_release(sites, site)};
	struct moment moments[SITE_MOMENTS];
	int votes = 0;

	wait_site_moments(sites, site, moments);
	for (int i = 0; i < SITE_MOMENTS; i++)
		votes += vote(&rivalry, moments[i]);
	return votes > 0;
}

// How many of the site's threads were alive at that time, and how many of those waited at `place`.
struct attendance {
	size_t alive, waiting;
};

static struct attendance attendance_at(const struct wait_sites *sites, const struct wait_site *site,
				       const struct wait_site *place, uint64_t time_ns)
{
	struct attendance found = {0};

	for (size_t i = 0; i < MIN(site->threads.count, FULL_CHECK_THREADS_MAX); i++) {
		const struct thread *thread = &sites->profile->threads.items[site->threads.items[i]];

		found.alive += thread->start_ns <= time_ns && time_ns < thread->end_ns;
		found.waiting +=
			wait_site_of(sites, wait_at(sites, site->threads.items[i], time_ns)) == place;
	}
	return found;
}

bool site_is_sometimes_full(const struct wait_sites *sites, const struct wait_site *site)
{
	struct moment moments[SITE_MOMENTS];
	unsigned full = 0;

	wait_site_moments(sites, site, moments);
	for (int i = 0; i < SITE_MOMENTS; i++) {
		struct attendance attendance = attendance_at(sites, site, site, moments[i].time_ns);

		full += attendance.waiting == attendance.alive;
	}
	// The waits' ends are not exact here, so now and then a handover looks as if all were waiting.
	return full >= SITE_MOMENTS / 4;
}

// At how many of a site's moments exactly one of its threads waited at `place`.
static unsigned count_lone_waits(const struct wait_sites *sites, const struct wait_site *site,
				 const struct wait_site *place)
{
	struct moment moments[SITE_MOMENTS];
	unsigned count = 0;

	wait_site_moments(sites, site, moments);
	for (int i = 0; i < SITE_MOMENTS; i++)
		count += attendance_at(sites, site, place, moments[i].time_ns).waiting == 1;
	return count;
}

// Whether the chains of wakers from the site's waits mostly pass through `place`, as far as they are known.
static bool is_held_during(const struct wait_sites *sites, const struct wait_site *site,
			   const struct wait_site *place)
{
	struct moment moments[SITE_MOMENTS];
	int votes = 0;

	wait_site_moments(sites, site, moments);
	for (int i = 0; i < SITE_MOMENTS; i++) {
		const struct interval *wait = moments[i].wait;

		for (int step = 0;
		     step < CHAIN_MAX && wait_site_of(sites, wait) == site && was_ended_by_thread(wait);
		     step++)
			wait = wait_at(sites, wait->waker_thread, moments[i].time_ns);
		// A holder that is on its way in or out may have to wait for a CPU, so that counts for less.
		if (wait_site_of(sites, wait) != site)
			votes += wait_site_of(sites, wait) == place ? 3 : wait ? -3 : -1;
	}
	return votes >= 0;
}

bool site_is_queue_for_idle_wait(const struct wait_sites *sites, const struct wait_site *site)
{
	AUTO(vector) site_list neighbours = wait_site_neighbours(sites, site);

	vector_for_each (each, &neighbours) {
		const struct wait_site *place = *each;

		// A lock that is held while reading from a client does keep the others from theirs.
		if ((place->standing != SITE_FED && place->standing != SITE_SERVING) ||
		    place->role == ROLE_AWAITING_REQUEST || place->threads.count < 2)
			continue;
		// Only the holder can wait there. At other moments it is on its way in or out, or waits for a
		// CPU.
		if (count_lone_waits(sites, site, place) >= SITE_MOMENTS / 4 &&
		    count_lone_waits(sites, place, place) >= SITE_MOMENTS * 7 / 8 &&
		    is_held_during(sites, site, place))
			return true;
	}
	return false;
}

const struct interval *wait_behind(const struct wait_sites *sites, struct moment moment)
{
	const struct interval *wait = moment.wait;

	for (int hop = 0; wait && hop < CHAIN_MAX && was_ended_by_thread(wait); hop++)
		wait = wait_at(sites, wait->waker_thread, moment.time_ns);
	return wait;
}
