// A sorted array of ranges, searched backwards for as long as an earlier one can still reach the address.
#include "symbols/range_index.h"

#include "base/number.h"

void range_index_add(struct range_index *index, uint64_t start, uint64_t end, uint64_t value)
{
	if (start >= end)
		return;
	vector_push(&index->ranges, (struct indexed_range){.start = start, .end = end, .value = value});
	index->ready = false;
}

static int compare_ranges(const void *left, const void *right)
{
	const struct indexed_range *a = left, *b = right;

	return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->value, b->value);
}

void range_index_prepare(struct range_index *index)
{
	uint64_t reach = 0;
	size_t in_order = 1;

	while (in_order < index->ranges.count &&
	       index->ranges.items[in_order - 1].start <= index->ranges.items[in_order].start)
		in_order++;
	if (in_order < index->ranges.count)
		vector_sort(&index->ranges, compare_ranges);
	vector_for_each (range, &index->ranges)
		range->reach = reach = MAX(reach, range->end);
	index->ready = true;
}

static const struct indexed_range *search_before(const struct range_index *index, size_t limit,
						 uint64_t address)
{
	while (limit-- && index->ranges.items[limit].reach > address)
		if (index->ranges.items[limit].end > address)
			return &index->ranges.items[limit];
	return NULL;
}

const struct indexed_range *range_index_find(struct range_index *index, uint64_t address)
{
	size_t low = 0, high = index->ranges.count;

	if (!index->ready)
		range_index_prepare(index);
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (index->ranges.items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return search_before(index, low, address);
}

const struct indexed_range *range_index_next(const struct range_index *index,
					     const struct indexed_range *found, uint64_t address)
{
	return search_before(index, found - index->ranges.items, address);
}

void range_index_free(struct range_index *index)
{
	vector_free(&index->ranges);
}
