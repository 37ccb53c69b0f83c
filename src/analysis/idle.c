// Ranks each slice by how much it tells, and calls it idle where better ranks fill its time.
#include "analysis/idle.h"

#include "base/number.h"
#include "base/text.h"

enum rank {
	RANK_WORK,     // Running, or kept from it by a CPU, disk, mutex or stop; or a busy thread's wait.
	RANK_OUTSIDE,  // A quiet thread's wait for a timer or the outside world, which came.
	RANK_STANDBY,  // For another thread's signal, or for something that never came.
	RANK_DELEGATE, // For a child or thread to end.
	RANK_COUNT,
};

enum lock_use { USE_NOT_KNOWN_YET, USE_UNKNOWN, USE_MUTEX, USE_SIGNAL, USE_JOIN };

enum {
	BUCKETS = 4096,
	BUSY_PERCENT = 10, // Of its life, that a busy thread runs.
	IDLE_PERCENT = 90, // Of its time, that an idle thread spends in idle waits.
	LOCK_DEPTH = 8,    // The user frames that may name what a futex is for.
};

struct ranking {
	const struct selection *selection;
	uint8_t *use_of_path, *use_of_function;
	double bucket_ns;
	// For each rank, first the changes in threads' worth of its time from bucket to bucket, and in the
	// end the running total of how full it and better ranks make the buckets.
	double fill[RANK_COUNT][BUCKETS + 2];
};

static enum lock_use use_of_name(const char *name)
{
	static const struct {
		const char *part;
		enum lock_use use;
	} parts[] = {
		{"pthread_join", USE_JOIN}, {"clockjoin", USE_JOIN},      {"::join", USE_JOIN},
		{"cond_", USE_SIGNAL},      {"Condvar", USE_SIGNAL},      {"condition_variable", USE_SIGNAL},
		{"sem_wait", USE_SIGNAL},   {"::park", USE_SIGNAL},       {"notesleep", USE_SIGNAL},
		{"notetsleep", USE_SIGNAL}, {"barrier_wait", USE_SIGNAL}, {"mutex", USE_MUTEX},
		{"Mutex", USE_MUTEX},       {"rwlock", USE_MUTEX},        {"lll_lock", USE_MUTEX},
		{"flock", USE_MUTEX},       {"fcntl", USE_MUTEX}};

	for (size_t i = 0; i < COUNT_OF(parts); i++)
		if (strstr(name, parts[i].part))
			return parts[i].use;
	return USE_UNKNOWN;
}

// CPython makes a mutex, its GIL, of a condition variable, and on Linux has no other use for one: its locks
// and queues wait on semaphores. take_gil() is static, so a stripped interpreter has no name for it.
static bool takes_python_gil(const struct paths *paths, path_id path)
{
	while (path && strcasestr(path_function(paths, path)->name, "cond_"))
		path = paths->nodes.items[path].caller;
	if (!path)
		return false;

	const struct function *caller = path_function(paths, path);
	const char *binary = module_short_name(caller->module);
	if (caller->named)
		return starts_with(caller->name, "take_gil");
	return starts_with(binary, "python") || starts_with(binary, "libpython");
}

static enum lock_use lock_use(struct ranking *ranking, path_id path)
{
	const struct paths *paths = ranking->selection->paths;
	uint8_t *use = &ranking->use_of_path[path];

	if (*use)
		return *use;
	*use = USE_UNKNOWN;
	path = paths->nodes.items[path].user_leaf;
	for (int i = 0; path && i < LOCK_DEPTH && *use == USE_UNKNOWN;
	     i++, path = paths->nodes.items[path].caller) {
		uint8_t *known = &ranking->use_of_function[paths->nodes.items[path].function];

		*use = *known = *known ?: use_of_name(path_function(paths, path)->name);
		if (*use == USE_SIGNAL && takes_python_gil(paths, path))
			*use = USE_MUTEX;
	}
	return *use;
}

static enum rank rank_of(struct ranking *ranking, const struct slice *slice)
{
	if (slice->state != STATE_BLOCKED || slice->wait_kind == WAIT_DISK ||
	    slice->wait_kind == WAIT_PAGE_FAULT || slice->wait_kind == WAIT_STOPPED)
		return RANK_WORK;

	const struct thread *thread = &ranking->selection->profile->threads.items[slice->thread];
	enum lock_use use = slice->wait_kind == WAIT_LOCK ? lock_use(ranking, slice->path) : USE_UNKNOWN;
	if (slice->wait_kind == WAIT_CHILD || use == USE_JOIN)
		return RANK_DELEGATE;
	// A pool's threads time out again and again, but a program whose main thread does was held up.
	if (use == USE_SIGNAL && slice->span->waker_kind == WAKER_TIMER && thread->tid == thread->pid)
		return RANK_OUTSIDE;
	if (use != USE_UNKNOWN)
		return use == USE_MUTEX ? RANK_WORK : RANK_STANDBY;
	if (thread->state_ns[STATE_RUNNING] >= excess(thread->end_ns, thread->start_ns) / 100 * BUSY_PERCENT)
		return RANK_WORK;
	if (slice->span->waker_kind == WAKER_THREAD || (slice->span->flags & SPAN_UNFINISHED))
		return RANK_STANDBY;
	return RANK_OUTSIDE;
}

static size_t bucket_of(const struct ranking *ranking, uint64_t time_ns)
{
	return (size_t)MIN((double)excess(time_ns, ranking->selection->from_ns) / ranking->bucket_ns,
			   BUCKETS - 1);
}

static void add_slice(struct ranking *ranking, const struct slice *slice, enum rank rank)
{
	size_t first = bucket_of(ranking, slice->start_ns), end = bucket_of(ranking, slice->end_ns) + 1;
	double height = (double)slice->weight / ((double)(end - first) * ranking->bucket_ns);

	ranking->fill[rank][first] += height;
	ranking->fill[rank][end] -= height;
}

static void accumulate(struct ranking *ranking)
{
	double height[RANK_COUNT] = {0}, total[RANK_COUNT] = {0};

	for (size_t bucket = 0; bucket <= BUCKETS; bucket++) {
		double so_far = 0;

		for (int rank = 0; rank < RANK_COUNT; rank++) {
			height[rank] += ranking->fill[rank][bucket];
			so_far += height[rank];
			ranking->fill[rank][bucket] = total[rank];
			total[rank] += MIN(so_far, 1.0);
		}
	}
}

static bool is_outranked(const struct ranking *ranking, const struct slice *slice, enum rank rank)
{
	size_t first = bucket_of(ranking, slice->start_ns), end = bucket_of(ranking, slice->end_ns) + 1;

	return ranking->fill[rank - 1][end] - ranking->fill[rank - 1][first] >= (double)(end - first) / 2;
}

bool *find_idle_slices(const struct selection *selection)
{
	size_t count = selection->picks.count;
	bool *idle = allocate(count, sizeof(*idle));

	if (selection->query->view != VIEW_WALL || selection->counter != WALL_TIME)
		return idle;

	AUTO_FREE struct ranking *ranking = NEW(struct ranking);
	AUTO_FREE uint8_t *uses =
		allocate(selection->paths->nodes.count + selection->paths->functions.count, 1);
	AUTO_FREE uint8_t *ranks = allocate(count, 1);
	ranking->selection = selection;
	ranking->use_of_path = uses;
	ranking->use_of_function = uses + selection->paths->nodes.count;
	ranking->bucket_ns = ((double)(selection->to_ns - selection->from_ns) + 1) / BUCKETS;
	for (size_t i = 0; i < count; i++) {
		struct slice slice = selection_slice(selection, i);

		ranks[i] = rank_of(ranking, &slice);
		add_slice(ranking, &slice, ranks[i]);
	}
	accumulate(ranking);
	for (size_t i = 0; i < count; i++) {
		if (ranks[i] == RANK_WORK)
			continue;

		struct slice slice = selection_slice(selection, i);
		idle[i] = is_outranked(ranking, &slice, ranks[i]);
	}
	return idle;
}

bool *find_idle_threads(const struct selection *selection)
{
	size_t count = selection->profile->threads.count;
	AUTO_FREE bool *idle_slices = find_idle_slices(selection);
	AUTO_FREE uint64_t *idle_ns = allocate(count, sizeof(*idle_ns));
	bool *idle = allocate(count, sizeof(*idle));

	for (size_t i = 0; i < selection->picks.count; i++) {
		if (!idle_slices[i])
			continue;

		struct slice slice = selection_slice(selection, i);
		idle_ns[slice.thread] += slice.weight;
	}
	for (size_t thread = 0; thread < count; thread++) {
		const struct thread_total *total = &selection->threads[thread];
		// Queueing is left aside, as it only tells of the machine's load.
		uint64_t unqueued_ns = total->weight - total->state_weight[STATE_RUNNABLE];

		idle[thread] = idle_ns[thread] > total->weight / 4 &&
			       idle_ns[thread] >= scale(unqueued_ns, IDLE_PERCENT, 100);
	}
	return idle;
}
