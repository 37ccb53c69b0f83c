// A profile held in memory.
#include "model/profile.h"

#include "base/number.h"

enum { BATCH_SPANS = 4096 };

struct profile *profile_new(void)
{
	struct profile *profile = NEW(struct profile);

	profile->catalog = catalog_new();
	return profile;
}

void profile_info_free(struct profile_info *info)
{
	vector_free(&info->counters);
	vector_free(&info->notes);
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	catalog_free(profile->catalog);
	profile_info_free(&profile->info);
	vector_free(&profile->threads);
	vector_free(&profile->spans);
	vector_free(&profile->calls);
	free(profile);
}

bool profile_is_perf_data(const struct profile *profile)
{
	return strcmp(catalog_text(profile->catalog, profile->info.backend), "perf.data") == 0;
}

void profile_note(struct catalog *catalog, struct profile_info *info, const char *text)
{
	string_id note = catalog_string(catalog, text);

	vector_for_each (known, &info->notes)
		if (*known == note)
			return;
	vector_push(&info->notes, note);
}

static void keep_thread(void *context, uint32_t index, const struct thread *thread)
{
	struct profile *profile = context;

	if (index >= profile->threads.count)
		vector_resize(&profile->threads, (size_t)index + 1);
	profile->threads.items[index] = *thread;
}

static void keep_span(void *context, const struct span *span)
{
	vector_push(&((struct profile *)context)->spans, *span);
}

static void keep_call(void *context, const struct call *call)
{
	vector_push(&((struct profile *)context)->calls, *call);
}

struct profile_sink profile_sink(struct profile *profile)
{
	return (struct profile_sink){keep_thread, keep_span, keep_call, profile};
}

static int compare_spans(const void *a, const void *b)
{
	const struct span *left = a, *right = b;

	return COMPARE(left->start_ns, right->start_ns) ?: COMPARE(left->end_ns, right->end_ns);
}

static int compare_calls(const void *a, const void *b)
{
	return COMPARE(((const struct call *)a)->start_ns, ((const struct call *)b)->start_ns);
}

// A thread's spans arrive nearly in order, which suits insertion. It gives way to qsort where they do not.
static void sort_nearly_sorted(struct span *spans, size_t count)
{
	size_t moves_left = 8 * count;

	for (size_t i = 1; i < count; i++) {
		size_t place = i;

		while (place && compare_spans(&spans[place - 1], &spans[i]) > 0)
			place--;
		if (i - place > moves_left) {
			qsort(spans, count, sizeof(*spans), compare_spans);
			return;
		}
		if (place == i)
			continue;
		struct span moved = spans[i];
		memmove(&spans[place + 1], &spans[place], (i - place) * sizeof(*spans));
		spans[place] = moved;
		moves_left -= i - place;
	}
}

// Swaps each span into the batch that holds its place.
static void swap_into_batches(struct span *spans, uint32_t *places, size_t count)
{
	AUTO_FREE uint32_t *filled = allocate(howmany(count, BATCH_SPANS), sizeof(*filled));

	for (size_t at = 0; at < count; at++) {
		for (size_t batch; (batch = places[at] / BATCH_SPANS) != at / BATCH_SPANS;) {
			size_t other = batch * BATCH_SPANS + filled[batch]++;
			struct span span = spans[at];
			uint32_t place = places[at];

			__builtin_prefetch(&spans[MIN(other + 2, count - 1)]);
			spans[at] = spans[other];
			places[at] = places[other];
			spans[other] = span;
			places[other] = place;
		}
	}
}

// In place, since spans are most of a profile's memory, and in two steps that each stay within the caches.
static void move_to_places(struct span *spans, uint32_t *places, size_t count)
{
	AUTO_FREE struct span *batch = allocate(MIN(count, BATCH_SPANS), sizeof(*batch));

	swap_into_batches(spans, places, count);
	for (size_t first = 0; first < count; first += BATCH_SPANS) {
		size_t size = MIN(BATCH_SPANS, count - first);

		for (size_t i = first; i < first + size; i++)
			batch[places[i] - first] = spans[i];
		memcpy(spans + first, batch, size * sizeof(*batch));
	}
}

// Keeps the order within each thread. Returns where each thread's spans end; the caller frees that.
static size_t *group_by_thread(struct profile *profile)
{
	struct span *spans = profile->spans.items;
	size_t count = profile->spans.count;
	size_t *next = allocate(profile->threads.count + 1, sizeof(*next));
	AUTO_FREE uint32_t *places = allocate(count, sizeof(*places));
	bool moves = false;

	for (size_t i = 0; i < count; i++) {
		places[i] = spans[i].thread;
		next[places[i] + 1]++;
	}
	for (size_t thread = 0; thread < profile->threads.count; thread++)
		next[thread + 1] += next[thread];
	for (size_t i = 0; i < count; i++) {
		places[i] = (uint32_t)next[places[i]]++;
		moves |= places[i] != i;
	}
	if (moves)
		move_to_places(spans, places, count);
	return next;
}

static bool continues(const struct span *wait, const struct span *piece)
{
	return (piece->flags & SPAN_CONTINUED) && wait->thread == piece->thread &&
	       wait->state == piece->state && wait->end_ns == piece->start_ns;
}

// The last piece knows the most, as only it has the waker.
bool profile_join_piece(const struct catalog *catalog, struct span *wait, const struct span *piece)
{
	struct span whole = *piece;

	if (!wait || !continues(wait, piece))
		return false;
	whole.start_ns = wait->start_ns;
	whole.weight += wait->weight;
	whole.count = 1;
	whole.flags =
		(piece->flags & ~SPAN_CONTINUED) | (wait->flags & (SPAN_BEGAN_EARLIER | SPAN_CONTINUED));
	if (piece->stack != wait->stack && !catalog_stack_is_complete(catalog, piece->stack) &&
	    catalog_stack_is_complete(catalog, wait->stack))
		whole.stack = wait->stack;
	*wait = whole;
	return true;
}

// Moves one thread's sorted spans to the end of those that are kept, with the pieces of waits joined.
static void keep_joined(struct profile *profile, const struct span *spans, size_t count)
{
	struct span *unfinished = NULL;

	for (const struct span *span = spans; span < spans + count; span++) {
		struct span *kept = &profile->spans.items[profile->spans.count];

		if (profile_join_piece(profile->catalog, unfinished, span))
			continue;
		if (span->flags & SPAN_UNFINISHED)
			unfinished = kept;
		if (kept != span)
			*kept = *span;
		profile->spans.count++;
	}
}

static void add_up(struct thread *thread, const struct span *spans, size_t count)
{
	for (const struct span *span = spans; span < spans + count; span++) {
		thread->end_ns = MAX(thread->end_ns, span->end_ns);
		if (span->counter == WALL_TIME)
			thread->state_ns[span->state] += span->weight;
	}
}

// Thread by thread, so that all the steps find its spans in the cache.
static void settle_spans(struct profile *profile)
{
	AUTO_FREE size_t *ends = group_by_thread(profile);

	profile->spans.capacity = TAKE_AS(profile->spans.count, 0);
	profile->spans.items = reallocate(profile->spans.items, profile->spans.capacity, sizeof(struct span));
	for (size_t index = 0, first = 0; index < profile->threads.count; first = ends[index++]) {
		struct thread *thread = &profile->threads.items[index];
		size_t count = ends[index] - first, kept = profile->spans.count;

		memset(thread->state_ns, 0, sizeof(thread->state_ns));
		if (!count)
			continue;
		sort_nearly_sorted(profile->spans.items + first, count);
		keep_joined(profile, profile->spans.items + first, count);
		add_up(thread, profile->spans.items + kept, profile->spans.count - kept);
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
	size_t count = profile->spans.count;

	vector_for_each (thread, &profile->threads) {
		uint64_t missing_ns = excess(excess(thread->end_ns, thread->start_ns), accounted_ns(thread));

		if (!missing_ns || thread->tid <= 0)
			continue;
		struct span lost = {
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
		vector_push(&profile->spans, lost);
	}
	if (profile->spans.count != count)
		settle_spans(profile);
}

void profile_finish(struct profile *profile)
{
	settle_spans(profile);
	vector_sort(&profile->calls, compare_calls);
	// The pieces of a rotated recording each begin a thread late by the sums that it still carried.
	vector_for_each (thread, &profile->threads)
		thread->start_ns = MIN(thread->start_ns, excess(thread->end_ns, accounted_ns(thread)));
	// Merged threads bring this along from their own parts.
	if (!profile->info.merged_files && profile_is_perf_data(profile))
		vector_for_each (thread, &profile->threads)
			thread->keeps_samples = true;
	if (profile->info.has_wall_time && !profile->info.finished)
		declare_missing_time(profile);
}
