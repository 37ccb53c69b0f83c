// The samples of brief stretches, in one array that is sorted by the stretches' stacks and then by time.
#include "analysis/waits/sample_pool.h"

#include "base/number.h"

enum {
	// A stretch of two sampling periods nearly always has a sample of its own; a shorter one may not.
	BRIEF_PERIODS = 2,
	// A draw is from this many samples on either side, so that it follows a program whose behaviour
	// changes.
	NEIGHBOURS = 16,
	// Of a recording with more waits, about this many are looked at. That keeps filling the pool under
	// 0.1 s.
	WAITS_MAX = 1 << 16,
};

struct pooled_sample {
	uint64_t stacks; // See stacks_of().
	uint64_t time_ns;
	double weight_so_far; // Its own weight, until the array is sorted and summed.
	const struct interval *interval;
};

struct sample_pool {
	const struct profile *profile;
	const struct interval_index *interval_index;
	uint64_t period_ns; // 0 where unknown, and then nothing is pooled.
	VECTOR(struct pooled_sample) samples;
	interval_list overlapping;
	uint64_t draws;
	bool is_filled;
};

struct sample_pool *sample_pool_new(const struct profile *profile,
				    const struct interval_index *interval_index)
{
	struct sample_pool *pool = NEW(struct sample_pool);

	pool->profile = profile;
	pool->interval_index = interval_index;
	pool->period_ns = MAX(profile->info.period_ns, profile->info.thinned_to_ns);
	return pool;
}

void sample_pool_free(struct sample_pool *pool)
{
	if (!pool)
		return;
	vector_free(&pool->samples);
	vector_free(&pool->overlapping);
	free(pool);
}

// A sampled interval stands for several waits, of which only the mean length is known.
static uint64_t wait_length_ns(const struct interval *wait)
{
	return wait->flags & INTERVAL_EXACT ? wait->end_ns - wait->start_ns
					    : wait->weight / MAX(wait->count, 1);
}

struct brief_stretch sample_pool_before_wake_up(const struct sample_pool *pool, const struct interval *wait)
{
	const struct interval *last =
		interval_index_exact_before(pool->interval_index, wait->waker_thread, wait->end_ns);
	struct brief_stretch stretch = {.thread = wait->waker_thread,
					.from_ns = saturating_sub(wait->end_ns, wait_length_ns(wait)),
					.to_ns = wait->end_ns,
					.to_stack = wait->waker_stack};

	if (last && last->end_ns >= stretch.from_ns) {
		stretch.from_ns = MIN(last->end_ns, stretch.to_ns);
		stretch.from_stack = last->stack;
	}
	// A long stretch has its own samples, except at its end: the one that covers that was taken after the
	// wake-up, when the thread had moved on.
	if ((stretch.to_ns - stretch.from_ns) / BRIEF_PERIODS >= pool->period_ns) {
		stretch.from_ns = stretch.to_ns - pool->period_ns;
		stretch.from_stack = 0;
	}
	return stretch.from_ns < stretch.to_ns ? stretch : (struct brief_stretch){0};
}

struct brief_stretch sample_pool_between(const struct sample_pool *pool, const struct interval *earlier,
					 const struct interval *later)
{
	if (!earlier || !later || earlier->end_ns >= later->start_ns ||
	    (later->start_ns - earlier->end_ns) / BRIEF_PERIODS >= pool->period_ns)
		return (struct brief_stretch){0};
	return (struct brief_stretch){later->thread, earlier->end_ns, later->start_ns, earlier->stack,
				      later->stack};
}

static uint64_t stacks_of(const struct brief_stretch *stretch)
{
	return (uint64_t)stretch->from_stack << 32 | stretch->to_stack;
}

// The weight of those of the interval's samples that were taken in the stretch. The last was taken at the
// interval's end. Any that were merged into it are spread evenly, back to its start or to an exact wait.
static double weight_taken_in(const struct sample_pool *pool, const struct interval *interval,
			      const struct brief_stretch *stretch)
{
	// A sample that was split at a wait counts whole, at the moment that it was taken.
	uint64_t whole_ns =
		interval->flags & INTERVAL_SPLIT ? interval->count * pool->period_ns : interval->weight;
	uint64_t samples = MAX(whole_ns / pool->period_ns, 1), start_ns = interval->start_ns;

	if (interval->end_ns <= stretch->from_ns)
		return 0;
	if (samples > 1) {
		const struct interval *last =
			interval_index_exact_before(pool->interval_index, interval->thread, interval->end_ns);

		start_ns = MAX(start_ns, last ? last->end_ns : 0);
	}

	uint64_t spacing_ns = MAX(saturating_sub(interval->end_ns, start_ns) / samples, 1);
	uint64_t since_start = howmany(interval->end_ns - stretch->from_ns, spacing_ns),
		 since_end = howmany(saturating_sub(interval->end_ns, stretch->to_ns), spacing_ns);
	double weight = (double)whole_ns / (double)samples *
			(double)(MIN(since_start, samples) - MIN(since_end, samples));
	uint64_t inside_ns = interval->end_ns - stretch->from_ns, length_ns = wait_length_ns(interval);

	// A wait is sampled as it ends, and may have begun before the stretch did.
	if (interval->state != STATE_RUNNING && !stretch->from_stack && inside_ns < length_ns)
		weight *= (double)inside_ns / (double)length_ns;
	return weight;
}

// Whether the waker's own short wait only passed time on: it queued for the same lock as `wait`, or was
// waiting for the very thread that it then woke.
static bool only_passes_on(const struct interval *own, const struct interval *wait)
{
	return wait && own->state == STATE_BLOCKED && own->waker_kind == WAKER_THREAD &&
	       (own->stack == wait->stack || own->waker_thread == wait->thread);
}

// `wait` is the one whose wake-up ends the stretch, or NULL.
static void add_stretch(struct sample_pool *pool, struct brief_stretch stretch, const struct interval *wait)
{
	if (!stretch.to_stack)
		return;
	interval_index_sampled_within(pool->interval_index, stretch.thread, stretch.from_ns, stretch.to_ns,
				      &pool->overlapping);
	vector_for_each (each, &pool->overlapping) {
		double weight = only_passes_on(*each, wait) ? 0 : weight_taken_in(pool, *each, &stretch);

		if (weight > 0)
			vector_push(&pool->samples, (struct pooled_sample){stacks_of(&stretch), stretch.to_ns,
									   weight, *each});
	}
}

static bool is_wait(const struct interval *interval)
{
	return (interval->flags & INTERVAL_EXACT) || interval->waker_kind == WAKER_THREAD;
}

static void add_wait(struct sample_pool *pool, const struct interval *wait)
{
	if (wait->waker_kind == WAKER_THREAD && wait->waker_thread != wait->thread)
		add_stretch(pool, sample_pool_before_wake_up(pool, wait), wait);
	if (wait->flags & INTERVAL_EXACT) {
		const struct interval *earlier =
			interval_index_exact_before(pool->interval_index, wait->thread, wait->start_ns);

		add_stretch(pool, sample_pool_between(pool, earlier, wait), NULL);
	}
}

static int compare_samples(const void *left, const void *right)
{
	const struct pooled_sample *a = left, *b = right;

	return COMPARE(a->stacks, b->stacks) ?: COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->interval, b->interval);
}

static void fill(struct sample_pool *pool)
{
	uint64_t waits = 0, seen = 0;
	double weight = 0;

	vector_for_each (interval, &pool->profile->intervals)
		waits += is_wait(interval);
	vector_for_each (interval, &pool->profile->intervals)
		if (is_wait(interval) && scatter(seen++, waits) < WAITS_MAX)
			add_wait(pool, interval);
	vector_sort(&pool->samples, compare_samples);
	vector_for_each (sample, &pool->samples)
		sample->weight_so_far = weight += sample->weight_so_far;
	pool->is_filled = true;
}

// The index of the first sample that is not before these stacks and this time.
static size_t find_sample(const struct sample_pool *pool, uint64_t stacks, uint64_t time_ns)
{
	size_t low = 0, high = pool->samples.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct pooled_sample *sample = &pool->samples.items[middle];

		if ((COMPARE(sample->stacks, stacks) ?: COMPARE(sample->time_ns, time_ns)) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct interval *sample_pool_draw(struct sample_pool *pool, const struct brief_stretch *stretch)
{
	enum { FRACTIONS = 1 << 20 };

	if (!stretch->to_stack)
		return NULL;
	if (!pool->is_filled)
		fill(pool);

	const struct pooled_sample *samples = pool->samples.items;
	uint64_t stacks = stacks_of(stretch);
	size_t middle = find_sample(pool, stacks, stretch->to_ns), first = middle, end = middle;
	while (first && middle - first < NEIGHBOURS && samples[first - 1].stacks == stacks)
		first--;
	while (end < pool->samples.count && end - middle < NEIGHBOURS && samples[end].stacks == stacks)
		end++;
	if (first == end)
		return NULL;

	double before = first ? samples[first - 1].weight_so_far : 0;
	double point = before + (samples[end - 1].weight_so_far - before) *
					(double)scatter(++pool->draws, FRACTIONS) / FRACTIONS;
	while (first + 1 < end && samples[first].weight_so_far <= point)
		first++;
	return samples[first].interval;
}

void sample_pool_rewind(struct sample_pool *pool)
{
	pool->draws = 0;
}
