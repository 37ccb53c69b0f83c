// Each thread's exact waits in a sorted list, and its sampled intervals in an interval tree of blocks.
#include "analysis/selection/interval_index.h"

#include "base/number.h"

struct exact {
	uint64_t start_ns;
	uint64_t earlier_ns; // The length of the thread's exact waits before this one.
	const struct interval *interval;
};

enum {
	// A tree of blocks takes an eighth of the memory of a tree of intervals, and so few are quick to
	// scan.
	BLOCK_INTERVALS = 8,
	// A search for the next running sample gives up after this many blocks, to take constant time.
	CLOSE_BLOCKS = 4,
};

// Consecutive intervals of one thread. The middle block of any range is the root of that range's tree.
struct block {
	uint64_t start_ns, end_ns; // Of its sampled intervals.
	uint64_t latest_end_ns;    // In its subtree.
	uint32_t first, end;       // Indexes into the intervals.
};

struct interval_index {
	const struct interval *intervals;
	VECTOR(struct exact) exact;
	VECTOR(struct block) blocks;
	size_t *first_exact, *first_block; // For each thread, and one more.
};

static bool has_length(const struct interval *interval)
{
	return interval->counter == WALL_TIME && interval->end_ns > interval->start_ns;
}

static bool is_sampled(const struct interval *interval)
{
	return has_length(interval) && !(interval->flags & INTERVAL_EXACT);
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

static void add_sampled(struct interval_index *interval_index, size_t first_block, uint32_t index)
{
	const struct interval *interval = &interval_index->intervals[index];
	size_t count = interval_index->blocks.count;

	if (count == first_block || index - interval_index->blocks.items[count - 1].first >= BLOCK_INTERVALS)
		vector_push(&interval_index->blocks,
			    (struct block){.start_ns = interval->start_ns, .first = index});

	struct block *block = &interval_index->blocks.items[interval_index->blocks.count - 1];
	block->end_ns = MAX(block->end_ns, interval->end_ns);
	block->end = index + 1;
}

struct interval_index *interval_index_new(const struct profile *profile)
{
	struct interval_index *interval_index = NEW(struct interval_index);
	uint32_t next = 0;

	interval_index->intervals = profile->intervals.items;
	interval_index->first_exact = allocate(profile->threads.count + 1, sizeof(size_t));
	interval_index->first_block = allocate(profile->threads.count + 1, sizeof(size_t));
	vector_reserve(&interval_index->blocks, 1);
	for (uint32_t thread = 0; thread < profile->threads.count; thread++) {
		size_t first_block = interval_index->blocks.count;
		uint64_t earlier_ns = 0;

		for (; next < profile->intervals.count && profile->intervals.items[next].thread == thread;
		     next++) {
			const struct interval *interval = &profile->intervals.items[next];

			if (!has_length(interval))
				continue;
			if (interval->flags & INTERVAL_EXACT) {
				vector_push(&interval_index->exact,
					    (struct exact){interval->start_ns, earlier_ns, interval});
				earlier_ns += interval->end_ns - interval->start_ns;
			} else {
				add_sampled(interval_index, first_block, next);
			}
		}
		build_tree(interval_index->blocks.items + first_block,
			   interval_index->blocks.count - first_block);
		interval_index->first_exact[thread + 1] = interval_index->exact.count;
		interval_index->first_block[thread + 1] = interval_index->blocks.count;
	}
	return interval_index;
}

void interval_index_free(struct interval_index *interval_index)
{
	if (!interval_index)
		return;
	vector_free(&interval_index->exact);
	vector_free(&interval_index->blocks);
	free(interval_index->first_exact);
	free(interval_index->first_block);
	free(interval_index);
}

// The index of the thread's first exact wait that began at `time_ns` or later, or the end of its waits.
static size_t find_exact(const struct interval_index *interval_index, uint32_t thread, uint64_t time_ns)
{
	size_t low = interval_index->first_exact[thread], high = interval_index->first_exact[thread + 1];

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (interval_index->exact.items[middle].start_ns < time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static const struct exact *exact_before(const struct interval_index *interval_index, uint32_t thread,
					uint64_t time_ns)
{
	size_t next = find_exact(interval_index, thread, time_ns);

	return next > interval_index->first_exact[thread] ? &interval_index->exact.items[next - 1] : NULL;
}

const struct interval *interval_index_exact_after(const struct interval_index *interval_index,
						  uint32_t thread, uint64_t time_ns)
{
	size_t next = find_exact(interval_index, thread, time_ns);

	return next < interval_index->first_exact[thread + 1] ? interval_index->exact.items[next].interval
							      : NULL;
}

const struct interval *interval_index_exact_before(const struct interval_index *interval_index,
						   uint32_t thread, uint64_t time_ns)
{
	const struct exact *exact = exact_before(interval_index, thread, time_ns);

	return exact ? exact->interval : NULL;
}

static void search_tree(const struct interval *intervals, const struct block *items, size_t count,
			uint64_t from_ns, uint64_t to_ns, interval_list *found)
{
	size_t middle = count / 2;

	if (!count || items[middle].latest_end_ns <= from_ns)
		return;
	search_tree(intervals, items, middle, from_ns, to_ns, found);
	if (items[middle].start_ns >= to_ns)
		return;
	for (const struct interval *interval = intervals + items[middle].first;
	     items[middle].end_ns > from_ns && interval < intervals + items[middle].end &&
	     interval->start_ns < to_ns;
	     interval++)
		if (interval->end_ns > from_ns && is_sampled(interval))
			vector_push(found, interval);
	search_tree(intervals, items + middle + 1, count - middle - 1, from_ns, to_ns, found);
}

void interval_index_sampled_within(const struct interval_index *interval_index, uint32_t thread,
				   uint64_t from_ns, uint64_t to_ns, interval_list *found)
{
	size_t first = interval_index->first_block[thread];

	found->count = 0;
	search_tree(interval_index->intervals, interval_index->blocks.items + first,
		    interval_index->first_block[thread + 1] - first, from_ns, to_ns, found);
}

const struct interval *interval_index_running_after(const struct interval_index *interval_index,
						    uint32_t thread, uint64_t time_ns)
{
	const struct block *blocks = interval_index->blocks.items;
	size_t low = interval_index->first_block[thread], end = interval_index->first_block[thread + 1],
	       high = end;

	// Finds the last block that begins earlier, or else the first.
	while (low + 1 < high) {
		size_t middle = low + (high - low) / 2;

		if (blocks[middle].start_ns < time_ns)
			low = middle;
		else
			high = middle;
	}
	for (size_t block = low; block < MIN(end, low + CLOSE_BLOCKS); block++)
		for (const struct interval *interval = interval_index->intervals + blocks[block].first;
		     interval < interval_index->intervals + blocks[block].end; interval++)
			if (interval->start_ns >= time_ns && interval->state == STATE_RUNNING &&
			    is_sampled(interval))
				return interval;
	return NULL;
}

// A clock that stands still during the thread's exact waits.
static uint64_t free_clock_ns(const struct interval_index *interval_index, uint32_t thread, uint64_t time_ns)
{
	const struct exact *exact = exact_before(interval_index, thread, time_ns);

	if (!exact)
		return time_ns;
	return saturating_sub(time_ns,
			      exact->earlier_ns + MIN(time_ns, exact->interval->end_ns) - exact->start_ns);
}

static uint64_t free_ns(const struct interval_index *interval_index, uint32_t thread, uint64_t from_ns,
			uint64_t to_ns)
{
	return saturating_sub(free_clock_ns(interval_index, thread, to_ns),
			      free_clock_ns(interval_index, thread, from_ns));
}

double interval_index_share(const struct interval_index *interval_index, const struct interval *interval,
			    uint64_t from_ns, uint64_t to_ns)
{
	if (from_ns <= interval->start_ns && interval->end_ns <= to_ns)
		return 1;
	from_ns = MAX(from_ns, interval->start_ns);
	to_ns = MIN(to_ns, interval->end_ns);
	if (from_ns >= to_ns)
		return 0;

	uint64_t whole_ns = free_ns(interval_index, interval->thread, interval->start_ns, interval->end_ns);
	if (!whole_ns)
		return (double)(to_ns - from_ns) / (double)(interval->end_ns - interval->start_ns);
	return MIN(1.0, (double)free_ns(interval_index, interval->thread, from_ns, to_ns) / (double)whole_ns);
}
