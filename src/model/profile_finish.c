// Puts a profile's rows in order once all have come, and works out what is not stored.
#include "base/number.h"
#include "model/profile.h"

enum { BATCH_INTERVALS = 4096 };

static int compare_intervals(const void *a, const void *b)
{
	const struct interval *left = a, *right = b;

	return COMPARE(left->start_ns, right->start_ns) ?: COMPARE(left->end_ns, right->end_ns);
}

static int compare_syscalls(const void *a, const void *b)
{
	return COMPARE(((const struct slow_syscall *)a)->start_ns,
		       ((const struct slow_syscall *)b)->start_ns);
}

static int compare_requests(const void *left, const void *right)
{
	const struct request *a = left, *b = right;

	return COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a->group, b->group) ?: COMPARE(a->duration_ns, b->duration_ns);
}

// Sorts the requests, and drops the reports that later ones replace.
static void settle_requests(struct profile *profile)
{
	struct request *requests = profile->requests.items;
	size_t kept = 0;

	vector_sort(&profile->requests, compare_requests);
	vector_for_each (request, &profile->requests) {
		if (kept && (request->flags & REQUEST_REVISED) &&
		    requests[kept - 1].group == request->group &&
		    requests[kept - 1].start_ns == request->start_ns)
			kept--;
		requests[kept++] = *request;
	}
	profile->requests.count = kept;
}

// A thread's intervals arrive nearly in order, which suits insertion. It gives way to qsort where they do
// not.
static void sort_nearly_sorted(struct interval *intervals, size_t count)
{
	size_t moves_left = 8 * count;

	for (size_t i = 1; i < count; i++) {
		size_t position = i;

		while (position && compare_intervals(&intervals[position - 1], &intervals[i]) > 0)
			position--;
		if (i - position > moves_left) {
			qsort(intervals, count, sizeof(*intervals), compare_intervals);
			return;
		}
		if (position == i)
			continue;
		struct interval moved = intervals[i];
		memmove(&intervals[position + 1], &intervals[position], (i - position) * sizeof(*intervals));
		intervals[position] = moved;
		moves_left -= i - position;
	}
}

// Swaps each interval into the batch that holds its position.
static void swap_into_batches(struct interval *intervals, uint32_t *positions, size_t count)
{
	AUTO_FREE uint32_t *filled = allocate(howmany(count, BATCH_INTERVALS), sizeof(*filled));

	for (size_t at = 0; at < count; at++) {
		for (size_t batch; (batch = positions[at] / BATCH_INTERVALS) != at / BATCH_INTERVALS;) {
			size_t other = batch * BATCH_INTERVALS + filled[batch]++;
			struct interval interval = intervals[at];
			uint32_t position = positions[at];

			__builtin_prefetch(&intervals[MIN(other + 2, count - 1)]);
			intervals[at] = intervals[other];
			positions[at] = positions[other];
			intervals[other] = interval;
			positions[other] = position;
		}
	}
}

// In place, since intervals are most of a profile's memory, and in two steps that each stay within the
// caches.
static void move_to_positions(struct interval *intervals, uint32_t *positions, size_t count)
{
	AUTO_FREE struct interval *batch = allocate(MIN(count, BATCH_INTERVALS), sizeof(*batch));

	swap_into_batches(intervals, positions, count);
	for (size_t first = 0; first < count; first += BATCH_INTERVALS) {
		size_t size = MIN(BATCH_INTERVALS, count - first);

		for (size_t i = first; i < first + size; i++)
			batch[positions[i] - first] = intervals[i];
		memcpy(intervals + first, batch, size * sizeof(*batch));
	}
}

// Keeps the order within each thread. Returns where each thread's intervals end; the caller frees that.
static size_t *group_by_thread(struct profile *profile)
{
	struct interval *intervals = profile->intervals.items;
	size_t count = profile->intervals.count;
	size_t *next = allocate(profile->threads.count + 1, sizeof(*next));
	AUTO_FREE uint32_t *positions = allocate(count, sizeof(*positions));
	bool moves = false;

	for (size_t i = 0; i < count; i++) {
		positions[i] = intervals[i].thread;
		next[positions[i] + 1]++;
	}
	for (size_t thread = 0; thread < profile->threads.count; thread++)
		next[thread + 1] += next[thread];
	for (size_t i = 0; i < count; i++) {
		positions[i] = (uint32_t)next[positions[i]]++;
		moves |= positions[i] != i;
	}
	if (moves)
		move_to_positions(intervals, positions, count);
	return next;
}

static bool continues(const struct interval *wait, const struct interval *piece)
{
	return (piece->flags & INTERVAL_CONTINUED) && wait->thread == piece->thread &&
	       wait->state == piece->state && wait->end_ns == piece->start_ns;
}

// The last piece knows the most, as only it has the waker.
bool profile_join_piece(const struct catalog *catalog, struct interval *wait, const struct interval *piece)
{
	struct interval whole = *piece;

	if (!wait || !continues(wait, piece))
		return false;
	whole.start_ns = wait->start_ns;
	whole.weight += wait->weight;
	whole.count = 1;
	whole.target = piece->target ?: wait->target;
	whole.flags = (piece->flags & ~INTERVAL_CONTINUED) |
		      (wait->flags & (INTERVAL_BEGAN_EARLIER | INTERVAL_CONTINUED));
	if (piece->stack != wait->stack && !catalog_stack_is_complete(catalog, piece->stack) &&
	    catalog_stack_is_complete(catalog, wait->stack))
		whole.stack = wait->stack;
	*wait = whole;
	return true;
}

// Moves one thread's sorted intervals to the end of those that are kept, with the pieces of waits joined.
static void keep_joined(struct profile *profile, const struct interval *intervals, size_t count)
{
	struct interval *unfinished = NULL;

	for (const struct interval *interval = intervals; interval < intervals + count; interval++) {
		struct interval *kept = &profile->intervals.items[profile->intervals.count];

		if (profile_join_piece(profile->catalog, unfinished, interval))
			continue;
		if (interval->flags & INTERVAL_UNFINISHED)
			unfinished = kept;
		if (kept != interval)
			*kept = *interval;
		profile->intervals.count++;
	}
}

static void add_up(struct thread *thread, const struct interval *intervals, size_t count)
{
	for (const struct interval *interval = intervals; interval < intervals + count; interval++) {
		thread->end_ns = MAX(thread->end_ns, interval->end_ns);
		if (interval->counter == WALL_TIME)
			thread->state_ns[interval->state] += interval->weight;
	}
}

// Thread by thread, so that all the steps find its intervals in the cache.
static void settle_intervals(struct profile *profile)
{
	AUTO_FREE size_t *ends = group_by_thread(profile);

	profile->intervals.capacity = TAKE_AS(profile->intervals.count, 0);
	profile->intervals.items =
		reallocate(profile->intervals.items, profile->intervals.capacity, sizeof(struct interval));
	for (size_t index = 0, first = 0; index < profile->threads.count; first = ends[index++]) {
		struct thread *thread = &profile->threads.items[index];
		size_t count = ends[index] - first, kept = profile->intervals.count;

		memset(thread->state_ns, 0, sizeof(thread->state_ns));
		if (!count)
			continue;
		sort_nearly_sorted(profile->intervals.items + first, count);
		keep_joined(profile, profile->intervals.items + first, count);
		add_up(thread, profile->intervals.items + kept, profile->intervals.count - kept);
	}
}

static uint64_t accounted_ns(const struct thread *thread)
{
	uint64_t sum_ns = 0;

	for (enum thread_state state = 0; state < STATE_COUNT; state++)
		sum_ns += thread->state_ns[state];
	return sum_ns;
}

// A killed recorder leaves time that it had measured but not yet given to a stack.
static void declare_missing_time(struct profile *profile)
{
	size_t count = profile->intervals.count;

	vector_for_each (thread, &profile->threads) {
		uint64_t missing_ns = saturating_sub(saturating_sub(thread->end_ns, thread->start_ns),
						     accounted_ns(thread));

		if (!missing_ns || thread->tid <= 0)
			continue;
		struct interval lost = {
			.start_ns = thread->end_ns - missing_ns,
			.end_ns = thread->end_ns,
			.weight = missing_ns,
			.thread = (uint32_t)(thread - profile->threads.items),
			.name = thread->name,
			.stack = catalog_stack(profile->catalog, 0,
					       catalog_label(profile->catalog, LABEL_LOST)),
			.counter = WALL_TIME,
			.cpu = -1,
			.state = STATE_LOST,
		};
		vector_push(&profile->intervals, lost);
	}
	if (profile->intervals.count != count)
		settle_intervals(profile);
}

struct process {
	uint32_t leader;
	uint64_t end_ns;
};

// A thread that calls exec also becomes a second leader, but of the same process.
static bool reuses_pid(const struct profile *profile, const struct process *earlier,
		       const struct thread *thread)
{
	return thread->tid == thread->pid && profile->threads.items[earlier->leader].tid == thread->pid &&
	       earlier->end_ns < thread->start_ns &&
	       (thread->parent >= profile->threads.count ||
		profile->threads.items[thread->parent].pid != thread->pid);
}

static void find_leaders(struct profile *profile)
{
	AUTO_FREE struct process *processes = allocate(profile->threads.count + 1, sizeof(*processes));
	AUTO(id_map) struct id_map latest = {0}; // From a PID to its process's index, which is never 0.
	uint32_t count = 0;

	// Each thread holds its process's index at first, as a later thread may become the leader.
	for (uint32_t i = 0; i < profile->threads.count; i++) {
		struct thread *thread = &profile->threads.items[i];
		uint32_t index = (uint32_t)id_map_get(&latest, (uint32_t)thread->pid);

		if (!index || reuses_pid(profile, &processes[index], thread)) {
			index = ++count;
			processes[index].leader = i;
			id_map_set(&latest, (uint32_t)thread->pid, index);
		}
		processes[index].end_ns = MAX(processes[index].end_ns, thread->end_ns);
		if (thread->pid == thread->tid)
			processes[index].leader = i;
		thread->leader = index;
	}
	vector_for_each (thread, &profile->threads)
		thread->leader = processes[thread->leader].leader;
}

void profile_finish(struct profile *profile)
{
	settle_intervals(profile);
	vector_sort(&profile->syscalls, compare_syscalls);
	settle_requests(profile);
	// The pieces of a rotated recording each begin a thread late by the sums that it still carried.
	vector_for_each (thread, &profile->threads)
		thread->start_ns =
			MIN(thread->start_ns, saturating_sub(thread->end_ns, accounted_ns(thread)));
	find_leaders(profile);
	// Merged threads bring this along from their own parts.
	if (!profile->info.merged_files && profile_is_perf_data(profile))
		vector_for_each (thread, &profile->threads)
			thread->keeps_samples = true;
	if (profile->info.has_wall_time && !profile->info.finished)
		declare_missing_time(profile);
}
