// Each thread's exact waits in a sorted list, and its loose spans in an interval tree of blocks.
#include "analysis/timetable.h"

#include "base/number.h"

struct exact {
	uint64_t start_ns;
	uint64_t earlier_ns; // The length of the thread's exact waits before this one.
	const struct span *span;
};

enum { BLOCK_SPANS = 8, CLOSE_BLOCKS = 4 };

// Consecutive spans of one thread. The middle block of any range is the root of that range's tree.
struct block {
	uint64_t start_ns, end_ns; // Of its loose spans.
	uint64_t latest_end_ns;    // In its subtree.
	uint32_t first, end;       // Indexes into the spans.
};

struct timetable {
	const struct span *spans;
	VECTOR(struct exact) exact;
	VECTOR(struct block) blocks;
	size_t *first_exact, *first_block; // For each thread, and one more.
};

static bool has_length(const struct span *span)
{
	return span->counter == WALL_TIME && span->end_ns > span->start_ns;
}

static bool is_loose(const struct span *span)
{
	return has_length(span) && !(span->flags & SPAN_EXACT);
}

static uint64_t build_tree(struct block *items, size_t count)
{
	size_t middle = count / 2;

	if (!count)
		return 0;

	uint64_t left_ns = build_tree(items, middle),
		 right_ns = build_tree(items + middle + 1, count - middle - 1);
	items[middle].latest_end_ns = MAX(items[middle].end_ns, MAX(left_ns, right_ns));
	return items[middle].latest_end_ns;
}

static void add_loose(struct timetable *timetable, size_t first_block, uint32_t index)
{
	const struct span *span = &timetable->spans[index];
	size_t count = timetable->blocks.count;

	if (count == first_block || index - timetable->blocks.items[count - 1].first >= BLOCK_SPANS)
		vector_push(&timetable->blocks, (struct block){.start_ns = span->start_ns, .first = index});

	struct block *block = &timetable->blocks.items[timetable->blocks.count - 1];
	block->end_ns = MAX(block->end_ns, span->end_ns);
	block->end = index + 1;
}

struct timetable *timetable_new(const struct profile *profile)
{
	struct timetable *timetable = NEW(struct timetable);
	uint32_t next = 0;

	timetable->spans = profile->spans.items;
	timetable->first_exact = allocate(profile->threads.count + 1, sizeof(size_t));
	timetable->first_block = allocate(profile->threads.count + 1, sizeof(size_t));
	vector_reserve(&timetable->blocks, 1);
	for (uint32_t thread = 0; thread < profile->threads.count; thread++) {
		size_t first_block = timetable->blocks.count;
		uint64_t earlier_ns = 0;

		for (; next < profile->spans.count && profile->spans.items[next].thread == thread; next++) {
			const struct span *span = &profile->spans.items[next];

			if (!has_length(span))
				continue;
			if (span->flags & SPAN_EXACT) {
				vector_push(&timetable->exact,
					    (struct exact){span->start_ns, earlier_ns, span});
				earlier_ns += span->end_ns - span->start_ns;
			} else {
				add_loose(timetable, first_block, next);
			}
		}
		build_tree(timetable->blocks.items + first_block, timetable->blocks.count - first_block);
		timetable->first_exact[thread + 1] = timetable->exact.count;
		timetable->first_block[thread + 1] = timetable->blocks.count;
	}
	return timetable;
}

void timetable_free(struct timetable *timetable)
{
	if (!timetable)
		return;
	vector_free(&timetable->exact);
	vector_free(&timetable->blocks);
	free(timetable->first_exact);
	free(timetable->first_block);
	free(timetable);
}

static const struct exact *exact_before(const struct timetable *timetable, uint32_t thread, uint64_t time_ns)
{
	size_t low = timetable->first_exact[thread], high = timetable->first_exact[thread + 1];

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (timetable->exact.items[middle].start_ns < time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low > timetable->first_exact[thread] ? &timetable->exact.items[low - 1] : NULL;
}

const struct span *timetable_exact_before(const struct timetable *timetable, uint32_t thread,
					  uint64_t time_ns)
{
	const struct exact *exact = exact_before(timetable, thread, time_ns);

	return exact ? exact->span : NULL;
}

static void search_tree(const struct span *spans, const struct block *items, size_t count, uint64_t from_ns,
			uint64_t to_ns, span_list *found)
{
	size_t middle = count / 2;

	if (!count || items[middle].latest_end_ns <= from_ns)
		return;
	search_tree(spans, items, middle, from_ns, to_ns, found);
	if (items[middle].start_ns >= to_ns)
		return;
	for (const struct span *span = spans + items[middle].first;
	     items[middle].end_ns > from_ns && span < spans + items[middle].end && span->start_ns < to_ns;
	     span++)
		if (span->end_ns > from_ns && is_loose(span))
			vector_push(found, span);
	search_tree(spans, items + middle + 1, count - middle - 1, from_ns, to_ns, found);
}

void timetable_loose_within(const struct timetable *timetable, uint32_t thread, uint64_t from_ns,
			    uint64_t to_ns, span_list *found)
{
	size_t first = timetable->first_block[thread];

	found->count = 0;
	search_tree(timetable->spans, timetable->blocks.items + first,
		    timetable->first_block[thread + 1] - first, from_ns, to_ns, found);
}

const struct span *timetable_running_after(const struct timetable *timetable, uint32_t thread,
					   uint64_t time_ns)
{
	const struct block *blocks = timetable->blocks.items;
	size_t low = timetable->first_block[thread], end = timetable->first_block[thread + 1], high = end;

	// Finds the last block that begins earlier, or else the first.
	while (low + 1 < high) {
		size_t middle = low + (high - low) / 2;

		if (blocks[middle].start_ns < time_ns)
			low = middle;
		else
			high = middle;
	}
	for (size_t block = low; block < MIN(end, low + CLOSE_BLOCKS); block++)
		for (const struct span *span = timetable->spans + blocks[block].first;
		     span < timetable->spans + blocks[block].end; span++)
			if (span->start_ns >= time_ns && span->state == STATE_RUNNING && is_loose(span))
				return span;
	return NULL;
}

// A clock that stands still during the thread's exact waits.
static uint64_t free_clock_ns(const struct timetable *timetable, uint32_t thread, uint64_t time_ns)
{
	const struct exact *exact = exact_before(timetable, thread, time_ns);

	if (!exact)
		return time_ns;
	return excess(time_ns, exact->earlier_ns + MIN(time_ns, exact->span->end_ns) - exact->start_ns);
}

static uint64_t free_ns(const struct timetable *timetable, uint32_t thread, uint64_t from_ns, uint64_t to_ns)
{
	return excess(free_clock_ns(timetable, thread, to_ns), free_clock_ns(timetable, thread, from_ns));
}

double timetable_share(const struct timetable *timetable, const struct span *span, uint64_t from_ns,
		       uint64_t to_ns)
{
	if (from_ns <= span->start_ns && span->end_ns <= to_ns)
		return 1;
	from_ns = MAX(from_ns, span->start_ns);
	to_ns = MIN(to_ns, span->end_ns);
	if (from_ns >= to_ns)
		return 0;

	uint64_t whole_ns = free_ns(timetable, span->thread, span->start_ns, span->end_ns);
	if (!whole_ns)
		return (double)(to_ns - from_ns) / (double)(span->end_ns - span->start_ns);
	return MIN(1.0, (double)free_ns(timetable, span->thread, from_ns, to_ns) / (double)whole_ns);
}
