// A profile held in memory.
#include "model/profile.h"

#include "base/number.h"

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

static void sort_spans(struct profile *profile)
{
	AUTO_FREE size_t *next = allocate(profile->threads.count + 1, sizeof(*next));
	struct span *sorted = allocate(profile->spans.count, sizeof(*sorted));

	vector_for_each (span, &profile->spans)
		next[span->thread + 1]++;
	for (size_t thread = 0; thread < profile->threads.count; thread++)
		next[thread + 1] += next[thread];
	vector_for_each (span, &profile->spans)
		sorted[next[span->thread]++] = *span;
	for (size_t thread = 0, first = 0; thread < profile->threads.count; first = next[thread++])
		sort_nearly_sorted(sorted + first, next[thread] - first);
	free(profile->spans.items);
	profile->spans.items = sorted;
	profile->spans.capacity = profile->spans.count;
}

static bool continues(const struct span *wait, const struct span *piece)
{
	return wait && (piece->flags & SPAN_CONTINUED) && wait->thread == piece->thread &&
	       wait->state == piece->state && wait->end_ns == piece->start_ns;
}

// The last piece knows the most, as only it has the waker.
bool profile_join_piece(const struct catalog *catalog, struct span *wait, const struct span *piece)
{
	struct span whole = *piece;

	if (!continues(wait, piece))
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

static void join_pieces(struct profile *profile)
{
	struct span *kept = profile->spans.items, *unfinished = NULL;

	vector_for_each (span, &profile->spans) {
		if (profile_join_piece(profile->catalog, unfinished, span))
			continue;
		if (span->flags & SPAN_UNFINISHED)
			unfinished = kept;
		*kept++ = *span;
	}
	profile->spans.count = (size_t)(kept - profile->spans.items);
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
		thread->state_ns[STATE_LOST] += missing_ns;
		vector_push(&profile->spans, lost);
	}
	if (profile->spans.count != count)
		sort_spans(profile);
}

void profile_finish(struct profile *profile)
{
	sort_spans(profile);
	join_pieces(profile);
	vector_sort(&profile->calls, compare_calls);
	vector_for_each (thread, &profile->threads)
		memset(thread->state_ns, 0, sizeof(thread->state_ns));
	vector_for_each (span, &profile->spans) {
		struct thread *thread = &profile->threads.items[span->thread];

		thread->end_ns = MAX(thread->end_ns, span->end_ns);
		if (span->counter == WALL_TIME)
			thread->state_ns[span->state] += span->weight;
	}
	// The pieces of a rotated recording each begin a thread late by the sums that it still carried.
	vector_for_each (thread, &profile->threads)
		thread->start_ns = MIN(thread->start_ns, excess(thread->end_ns, accounted_ns(thread)));
	if (profile->info.has_wall_time && !profile->info.finished)
		declare_missing_time(profile);
}
