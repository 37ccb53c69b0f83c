// Weighs the evidence on each wait site, strongest first.
#include "analysis/waits/idle.h"

#include "analysis/waits/contention.h"
#include "analysis/waits/only_waits.h"
#include "base/number.h"
#include "base/pattern.h"
#include "base/text.h"

enum {
	IDLE_PERCENT = 90, // Of its time, that an idle thread spends in idle waits.
	REPEATS_MIN = 3,   // A wait for work recurs. One or two waits may belong to start-up and shutdown.
};

static bool has(const struct wait_site *site, family_set families)
{
	return site->families & families;
}

// The user's word.

static void overrule(struct wait_sites *sites, const char *pattern, enum site_standing standing)
{
	regex_t regex;

	if (!pattern || !pattern_compile(&regex, pattern, NULL))
		return;
	vector_for_each (site, &sites->all) {
		const struct interval *wait = &sites->profile->intervals.items[site->waits.items[0]];
		path_id path = paths_of_stack(sites->paths, wait->stack);

		while (path && !function_matches(path_function(sites->paths, path), &regex))
			path = sites->paths->nodes.items[path].caller;
		if (path) {
			site->standing = standing;
			site->is_overruled = true;
		}
	}
	regfree(&regex);
}

// What is waited on.

// Those of `wanted` that the innermost frame with any belongs to. If none has, those of the site as a whole.
static family_set innermost_family(const struct wait_sites *sites, const struct wait_site *site,
				   family_set wanted)
{
	for (path_id path = site->path; path != site->call_site;
	     path = sites->paths->nodes.items[path].caller)
		if (families_of_path(sites->paths, path) & wanted)
			return families_of_path(sites->paths, path) & wanted;
	return site->families & wanted;
}

// A condition variable takes its mutex back as it returns, and a mutex may be made of a condition variable.
// The innermost frame that says either tells which this wait was.
static bool is_mutex(const struct wait_sites *sites, const struct wait_site *site)
{
	const family_set signals = IN_FAMILY(CONDITION) | IN_FAMILY(SEMAPHORE) | IN_FAMILY(JOIN);

	if (site->kind != WAIT_LOCK)
		return false;
	if (has(site, IN_FAMILY(RUNTIME_LOCK)))
		return innermost_family(sites, site, IN_FAMILY(RUNTIME_LOCK) | IN_FAMILY(RUNTIME_SIGNAL)) &
		       IN_FAMILY(RUNTIME_LOCK);

	family_set found = innermost_family(sites, site, signals | IN_FAMILY(MUTEX));

	return found && !(found & signals);
}

static bool is_kernel_thread(const struct wait_sites *sites, const struct wait_site *site)
{
	const struct interval *wait = &sites->profile->intervals.items[site->waits.items[0]];

	return catalog_stack_root(sites->profile->catalog, wait->stack)->key.kind == FRAME_KERNEL &&
	       !wait->syscall && site->kind != WAIT_LOCK;
}

static bool has_recorded_child(const struct wait_sites *sites, const struct id_map *parents,
			       const struct wait_site *site)
{
	vector_for_each (thread, &site->threads)
		if (id_map_get(parents, (uint32_t)sites->profile->threads.items[*thread].pid))
			return true;
	return false;
}

static bool has_tasks(const struct profile *profile)
{
	vector_for_each (counter, &profile->info.counters)
		if (strcmp(catalog_text(profile->catalog, counter->name), TASKS_EVENT_NAME) == 0)
			return true;
	return false;
}

static family_set hints_of(const struct wait_sites *sites, const struct wait_site *site)
{
	return site->families | families_of_path(sites->paths, site->call_site);
}

// For a runtime without symbols. A thread of the program has other frames too, or a truncated stack.
static bool stays_in_nameless_runtime(const struct wait_sites *sites, const struct wait_site *site)
{
	if (site->kind != WAIT_LOCK || !has(site, IN_FAMILY(RUNTIME_CORE)))
		return false;
	for (path_id path = site->path; path; path = sites->paths->nodes.items[path].caller) {
		family_set families = families_of_path(sites->paths, path);

		if (!(families & IN_FAMILY(C_LIBRARY)) &&
		    (!(families & IN_FAMILY(RUNTIME_CORE)) || path_function(sites->paths, path)->named))
			return false;
	}
	return true;
}

static enum site_standing standing_by_object(const struct wait_sites *sites, const struct id_map *parents,
					     const struct wait_site *site)
{
	// A pause holds up no thread that has nothing to do.
	if (site->kind == WAIT_SAFEPOINT && has(site, IN_FAMILY(RUNTIME_IDLE)))
		return SITE_IDLE;
	if (wait_kind_is_storage(site->kind) || wait_kind_is_imposed(site->kind))
		return SITE_HELD_UP;
	if (site->kind == WAIT_CHILD)
		return has_recorded_child(sites, parents, site) ? SITE_DELEGATED : SITE_HELD_UP;
	// The tasks' own stacks tell better than a socket does whether any of them was held up.
	if (has(site, IN_FAMILY(TASK_POLLER)) && has_tasks(sites->profile))
		return SITE_IDLE;
	if (site->role)
		return site->role == ROLE_LISTENING || site->role == ROLE_AWAITING_REQUEST ? SITE_SERVING
											   : SITE_HELD_UP;
	if (has(site, IN_FAMILY(ACCEPT)))
		return SITE_SERVING;
	// A runtime's parked threads wake one another all the time, which would pass for contention.
	if ((hints_of(sites, site) & IN_FAMILY(RUNTIME_IDLE)) || stays_in_nameless_runtime(sites, site) ||
	    is_kernel_thread(sites, site))
		return SITE_IDLE;
	// A library may start a thread for each timeout, which sleeps while the real wait goes on elsewhere.
	if (site->kind == WAIT_SLEEP && !site->call_site && has(site, IN_FAMILY(HOUSEKEEPING)))
		return SITE_IDLE;
	if (site->is_mutex || (site->kind == WAIT_PIPE_OR_SOCKET && has(site, IN_FAMILY(SEND))))
		return SITE_HELD_UP;
	return site->kind == WAIT_LOCK && has(site, IN_FAMILY(JOIN)) ? SITE_DELEGATED : SITE_UNDECIDED;
}

static void judge_by_object(struct wait_sites *sites)
{
	const struct profile *profile = sites->profile;
	AUTO(id_map) struct id_map parents = {0};

	vector_for_each (thread, &profile->threads)
		if (thread->parent != NO_THREAD && profile->threads.items[thread->parent].pid != thread->pid)
			id_map_set(&parents, (uint32_t)profile->threads.items[thread->parent].pid, 1);
	vector_for_each (site, &sites->all) {
		site->is_mutex = is_mutex(sites, site);
		if (!site->is_overruled)
			site->standing = standing_by_object(sites, &parents, site);
	}
}

static uint32_t pid_of_wait(const struct profile *profile, const struct interval *wait)
{
	return (uint32_t)profile->threads.items[wait->thread].pid;
}

// The pause in which a runtime exits holds up no work.
static void judge_last_pauses(struct wait_sites *sites)
{
	const struct profile *profile = sites->profile;
	AUTO(id_map) struct id_map exit_ns = {0}; // By PID: a moment within that pause.

	vector_for_each (site, &sites->all)
		for (size_t i = 0; has(site, IN_FAMILY(RUNTIME_EXIT)) && i < site->waits.count; i++) {
			const struct interval *wait = &profile->intervals.items[site->waits.items[i]];

			id_map_set(&exit_ns, pid_of_wait(profile, wait), wait->start_ns);
		}
	vector_for_each (site, &sites->all) {
		uint64_t last_weight = 0;

		if (site->kind != WAIT_SAFEPOINT || site->is_overruled)
			continue;
		vector_for_each (index, &site->waits) {
			const struct interval *wait = &profile->intervals.items[*index];
			uint64_t time_ns = id_map_get(&exit_ns, pid_of_wait(profile, wait));

			last_weight += time_ns && wait->end_ns > time_ns ? wait->weight : 0;
		}
		if (last_weight > site->weight / 2)
			site->standing = SITE_IDLE;
	}
}

// Who ends the wait.

static bool has_no_stack(const struct wait_sites *sites, const struct wait_site *site)
{
	return site->kind == WAIT_OTHER && path_function(sites->paths, site->path)->kind == FUNCTION_LABEL;
}

static bool waits_for_time(const struct wait_site *site)
{
	if (site->kind == WAIT_SLEEP)
		return true;
	// Many locks and queues wake up now and then to look around, so a few real signals outweigh timeouts.
	return !has(site, IN_FAMILY(EVENT_LOOP)) &&
	       site->weight_by_waker[WAKER_TIMER] > (site->weight - site->unfinished_weight) / 10 * 9;
}

static bool hints_at_need(const struct wait_sites *sites, const struct wait_site *site)
{
	family_set own = families_of_path(sites->paths, site->call_site);

	if (has(site, IN_FAMILY(LIBRARY_NEED)) && site->count >= REPEATS_MIN)
		return true;
	if (waits_for_time(site) && (own & IN_FAMILY(DELAYS_WORK)))
		return true;
	// A thread's first function is named for its job: `flush_thread` waits for something to flush.
	return site->kind != WAIT_SLEEP && (own & IN_FAMILY(NEEDS_SOMETHING)) &&
	       own_depth(sites->paths, site->call_site) > 1;
}

static enum site_standing standing_by_waker(const struct wait_sites *sites,
					    const struct thread_shapes *shapes, const struct wait_site *site)
{
	uint64_t finished = site->weight - site->unfinished_weight;
	bool knows_wakers = site->weight_by_waker[WAKER_UNKNOWN] <= finished / 2;

	if (site->is_contended || hints_at_need(sites, site))
		return SITE_HELD_UP;
	if (waits_for_time(site))
		return SITE_ON_TIMER;
	if (site->kind != WAIT_LOCK && !has(site, IN_FAMILY(EVENT_LOOP)) && site_awaits_reply(shapes, site))
		return SITE_HELD_UP;
	if (site->kind == WAIT_OTHER && finished > site->weight / 2 &&
	    site->weight_by_waker[WAKER_THREAD] + site->weight_by_waker[WAKER_OUTSIDER] < finished / 2)
		return SITE_UNDECIDED;
	if (knows_wakers || has(site, IN_FAMILY(EVENT_LOOP)) || site->kind == WAIT_PIPE_OR_SOCKET)
		return SITE_FED;
	return site_is_sometimes_full(sites, site) || (hints_of(sites, site) & IN_FAMILY(TAKES_WORK))
		       ? SITE_FED
		       : SITE_UNDECIDED;
}

static void judge_by_waker(struct wait_sites *sites, const struct thread_shapes *shapes)
{
	// Event loops go first: a worker that one of them wakes was waiting for work too.
	for (int is_loop = 1; is_loop >= 0; is_loop--) {
		vector_for_each (site, &sites->all) {
			if (site->standing != SITE_UNDECIDED || site->is_minor || has_no_stack(sites, site) ||
			    has(site, IN_FAMILY(EVENT_LOOP)) != is_loop)
				continue;
			site->is_contended = site->weight_by_waker[WAKER_THREAD] && !waits_for_time(site) &&
					     site_is_contended(sites, site);
			site->standing = standing_by_waker(sites, shapes, site);
		}
	}
}

// The thread's shape.

static bool are_interleaved(const struct wait_site *a, const struct wait_site *b)
{
	return a->first_ns < b->last_ns && b->first_ns < a->last_ns;
}

// Whether the threads that wait at `site` may get their work at `other`.
static bool may_bring_work(const struct wait_sites *sites, const struct wait_site *other,
			   const struct wait_site *site)
{
	bool is_signalled = other->kind != WAIT_SLEEP && other->weight_by_waker[WAKER_THREAD];
	bool waits_for_work =
		other->standing == SITE_SERVING || other->standing == SITE_FED ||
		((other->standing == SITE_IDLE || other->standing == SITE_ON_TIMER) && is_signalled);

	// The reads on an accepted connection are a loop of their own, inside the loop that accepts.
	if (has(other, IN_FAMILY(ACCEPT)) && site->kind == WAIT_PIPE_OR_SOCKET)
		return false;
	// A shell that reads a command's output is not being given work.
	if (site->kind == WAIT_CHILD && other->standing != SITE_SERVING && other->kind != WAIT_LOCK)
		return false;
	return waits_for_work && other->count >= REPEATS_MIN && other->path != site->path &&
	       are_interleaved(site, other) && !has_no_stack(sites, other);
}

// A thread waits for work in one place. Whatever it waits for between two such waits belongs to the work.
static bool is_part_of_work(const struct wait_sites *sites, const struct thread_shapes *shapes,
			    const struct wait_site *site)
{
	AUTO(vector) site_list neighbours = wait_site_neighbours(sites, site);

	vector_for_each (other, &neighbours) {
		if (!may_bring_work(sites, *other, site))
			continue;
		// A loop that paces itself may block briefly as it hands work out or starts a thread.
		if (site->kind == WAIT_SLEEP && site_depth(shapes, site) <= 1 &&
		    (*other)->standing != SITE_SERVING && (*other)->weight < site->weight / 4)
			continue;
		// A sleep or a wait for a child brings no work, so it needs only to lie no further out.
		if (site->kind == WAIT_SLEEP || site->standing == SITE_DELEGATED
			    ? (*other)->standing == SITE_SERVING || !site_is_inside_work(shapes, *other, site)
			    : site_is_inside_work(shapes, site, *other))
			return true;
	}
	return false;
}

static bool is_housekeeping(const struct wait_sites *sites, const struct wait_site *site)
{
	const struct interval *wait = &sites->profile->intervals.items[site->waits.items[0]];
	const struct thread *thread = &sites->profile->threads.items[wait->thread];
	family_set hints = hints_of(sites, site) |
			   families_of_path(sites->paths, first_own_function(sites->paths, site->call_site));

	if (thread->tid != thread->pid)
		hints |= families_of_words(catalog_text(sites->profile->catalog, wait->name));
	return hints & (IN_FAMILY(HOUSEKEEPING) | IN_FAMILY(SIGNAL_WAIT));
}

static bool has_started_threads(const struct profile *profile, uint32_t leader)
{
	for (size_t i = leader + 1; i < profile->threads.count; i++)
		if (profile->threads.items[i].pid == profile->threads.items[leader].pid)
			return true;
	return false;
}

// For a thread that has no other place to wait for work.
static bool sleeps_in_outer_loop(const struct wait_sites *sites, const struct thread_shapes *shapes,
				 const struct wait_site *site)
{
	const struct thread *thread = &sites->profile->threads.items[site->threads.items[0]];
	bool is_once_each = site->count < REPEATS_MIN * site->threads.count;
	bool is_process = thread->tid == thread->pid && thread->parent != NO_THREAD;

	if (is_housekeeping(sites, site) || (site->in_background && is_once_each))
		return true;
	// A thread or process that is made for one job has no outer loop.
	if (is_once_each && (site->threads.count >= REPEATS_MIN || is_process))
		return site->unfinished_weight > site->weight / 2;
	// A wait for work often has a timeout, so that the thread can look around.
	if (site->kind != WAIT_SLEEP)
		return true;

	// A main() that has started threads often leaves its loop to another function.
	uint32_t depth = site_depth(shapes, site);
	if (depth <= 1 || (depth == 2 && thread->tid == thread->pid &&
			   has_started_threads(sites->profile, site->threads.items[0])))
		return true;
	if (site->threads.count > 1)
		return false;
	// One thread that hardly does anything else waits for the run to end, or sleeps through a helper that
	// would be known by its name if it had one.
	if (is_once_each)
		return thread->state_ns[STATE_RUNNING] < site->weight / 2;
	return depth == 2 && !path_function(sites->paths, site->call_site)->named &&
	       thread->state_ns[STATE_RUNNING] < site->weight / 50;
}

// Without wakers, of two futexes that one thread waits on again and again, the outer one brings the work.
static bool encloses_other_futex(const struct wait_sites *sites, const struct thread_shapes *shapes,
				 const struct wait_site *site)
{
	AUTO(vector) site_list neighbours = wait_site_neighbours(sites, site);

	vector_for_each (other, &neighbours)
		if (site->kind == WAIT_LOCK && (*other)->kind == WAIT_LOCK && !(*other)->is_mutex &&
		    (*other)->count >= REPEATS_MIN && site_is_inside_work(shapes, *other, site))
			return true;
	return false;
}

static void judge_by_shape(struct wait_sites *sites, const struct thread_shapes *shapes)
{
	AUTO(vector) site_list held_up = {0};

	vector_for_each (site, &sites->all)
		if (site->standing == SITE_UNDECIDED && encloses_other_futex(sites, shapes, site))
			site->standing = SITE_FED;
	vector_for_each (site, &sites->all)
		if (site->standing >= SITE_FED &&
		    (is_part_of_work(sites, shapes, site) ||
		     (site->standing == SITE_ON_TIMER && !sleeps_in_outer_loop(sites, shapes, site))))
			vector_push(&held_up, site);
	vector_for_each (site, &held_up) {
		bool seemed_fed = (*site)->standing == SITE_FED && (*site)->weight_by_waker[WAKER_THREAD];

		(*site)->standing = SITE_HELD_UP;
		(*site)->is_contended = seemed_fed && site_is_contended(sites, *site);
	}
	vector_for_each (site, &sites->all)
		if (site->standing == SITE_HELD_UP && !site->is_overruled && site->threads.count > 1 &&
		    site->is_mutex && site_is_queue_for_idle_wait(sites, site))
			site->standing = SITE_IDLE;
}

static bool is_last_wait(const struct wait_sites *sites, const struct interval *wait)
{
	do
		wait = interval_index_exact_after(sites->interval_index, wait->thread,
						  MAX(wait->end_ns, wait->start_ns + 1));
	while (wait && wait->state != STATE_BLOCKED);
	return !wait;
}

// A sleep that others are held up behind, as one under a lock, is not idle wherever it lies.
static void judge_by_effect(struct wait_sites *sites)
{
	AUTO_FREE uint64_t *delay_caused = allocate(sites->all.count + 1, sizeof(*delay_caused));
	struct moment moments[SITE_MOMENTS];

	vector_for_each (site, &sites->all) {
		if (site->standing != SITE_HELD_UP || site->is_minor || !site->weight_by_waker[WAKER_THREAD])
			continue;
		wait_site_moments(sites, site, moments);
		for (int i = 0; i < SITE_MOMENTS; i++) {
			const struct wait_site *behind = wait_site_of(sites, wait_behind(sites, moments[i]));

			// A main thread that sleeps through the run and then shuts it down ends the last
			// waits of all. But who ends an earlier wait for a mutex has held it.
			if (behind && (behind->count >= REPEATS_MIN ||
				       (site->is_mutex && !is_last_wait(sites, moments[i].wait))))
				delay_caused[behind - sites->all.items] += site->weight / SITE_MOMENTS;
		}
	}
	vector_for_each (site, &sites->all)
		if (site->standing == SITE_ON_TIMER &&
		    delay_caused[site - sites->all.items] > site->weight / 2)
			site->standing = SITE_HELD_UP;
}

// Waits without a stack go with their threads' heaviest other wait.
static void judge_stackless(struct wait_sites *sites)
{
	vector_for_each (site, &sites->all) {
		if (site->standing != SITE_UNDECIDED || !has_no_stack(sites, site))
			continue;

		AUTO(vector) site_list neighbours = wait_site_neighbours(sites, site);
		if (site->unfinished_weight > site->weight / 2)
			site->standing = SITE_FED;
		else if (neighbours.count && neighbours.items[0]->weight > site->weight &&
			 wait_site_is_idle(neighbours.items[0]))
			site->standing = SITE_IDLE;
	}
}

void judge_wait_sites(struct wait_sites *sites, const struct query *query)
{
	AUTO(thread_shapes) struct thread_shapes *shapes = thread_shapes_new(sites);

	overrule(sites, query->idle, SITE_IDLE);
	overrule(sites, query->not_idle, SITE_HELD_UP);
	judge_by_object(sites);
	judge_last_pauses(sites);
	judge_by_waker(sites, shapes);
	judge_by_shape(sites, shapes);
	judge_by_effect(sites);
	judge_stackless(sites);
	show_only_waits(sites, shapes);
}

static enum judgement judgement_of(const struct wait_site *site)
{
	if (wait_site_is_idle(site))
		return JUDGED_IDLE;
	return site->is_mutex ? JUDGED_MUTEX : site->is_contended ? JUDGED_CONTENDED : JUDGED_ACTIVE;
}

// Blame charges one wait to another. A worker without a job is idle while its feeder has no request, but not
// a thread that needs a lock which the feeder holds meanwhile.
static enum judgement judgement_in_blame(const struct wait_sites *sites, const struct slice *slice)
{
	const struct wait_site *charged = wait_site_of(sites, slice->interval);
	const struct wait_site *waiting =
		slice->waiter == slice->thread
			? charged
			: wait_site_of(sites, wait_at(sites, slice->waiter, slice->start_ns));

	return charged && waiting && wait_site_is_idle(charged) && wait_site_is_idle(waiting) ? JUDGED_IDLE
											      : JUDGED_ACTIVE;
}

uint8_t *judge_slices(const struct selection *selection)
{
	const struct profile *profile = selection->profile;
	uint8_t *judgements = allocate(selection->picks.count, sizeof(*judgements));

	if (selection->query->view == VIEW_CRITICAL_PATH || selection->query->only_requests ||
	    selection->counter != WALL_TIME || !selection->total.state_weight[STATE_BLOCKED])
		return judgements;

	// Exports write all of a selection's functions, so those that it filtered out must not join them.
	bool is_blame = selection->query->view == VIEW_BLAME;
	bool is_filtered = is_blame || query_is_filtered(selection->query);
	AUTO(paths)
	struct paths *paths = is_filtered ? paths_new(profile->catalog, selection->query->no_inline) : NULL;
	AUTO(wait_kinds) struct wait_kinds *kinds = is_filtered ? wait_kinds_new(paths) : NULL;
	AUTO(wait_sites)
	struct wait_sites *sites =
		wait_sites_new(profile, paths ?: selection->paths, kinds ?: selection->wait_kinds);

	judge_wait_sites(sites, selection->query);
	for (size_t i = 0; i < selection->picks.count; i++) {
		if (selection->picks.items[i].state != STATE_BLOCKED)
			continue;

		struct slice slice = selection_slice(selection, i);
		// Blame makes up an interval for time of which it knows nothing.
		const struct wait_site *site =
			slice.interval->state == STATE_BLOCKED ? wait_site_of(sites, slice.interval) : NULL;
		if (site)
			judgements[i] = is_blame ? judgement_in_blame(sites, &slice) : judgement_of(site);
	}
	return judgements;
}

bool *find_idle_threads(const struct selection *selection, const uint8_t *judgements)
{
	size_t count = selection->profile->threads.count;
	bool *idle = allocate(count, sizeof(*idle));

	for (size_t thread = 0; thread < count; thread++) {
		const struct thread_total *total = &selection->threads[thread];
		// Queueing is left aside, as it only tells of the machine's load.
		uint64_t unqueued_ns = total->weight - total->state_weight[STATE_RUNNABLE], idle_ns = 0;

		for (size_t i = selection->first_slice[thread]; i < selection->first_slice[thread + 1]; i++)
			idle_ns += judgements[i] == JUDGED_IDLE ? selection_slice(selection, i).weight : 0;
		idle[thread] =
			idle_ns > total->weight / 4 && idle_ns >= scale(unqueued_ns, IDLE_PERCENT, 100);
	}
	return idle;
}
