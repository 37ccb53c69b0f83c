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

// Orders them by one byte of their starts, and otherwise keeps their order.
static void sort_by_byte(const struct indexed_range *from, struct indexed_range *to, size_t count,
			 unsigned shift)
{
	size_t places[UINT8_MAX + 2] = {0};

	for (size_t i = 0; i < count; i++)
		places[(uint8_t)(from[i].start >> shift) + 1]++;
	for (size_t byte = 1; byte < COUNT_OF(places); byte++)
		places[byte] += places[byte - 1];
	for (size_t i = 0; i < count; i++)
		to[places[(uint8_t)(from[i].start >> shift)]++] = from[i];
}

// A radix sort, as qsort would take most of the time that a binary's symbols do.
static void sort(struct range_index *index)
{
	size_t count = index->ranges.count;
	struct indexed_range *ranges = index->ranges.items;
	uint64_t varying_bits = 0;
	bool is_sorted = true;

	for (size_t i = 1; i < count; i++) {
		varying_bits |= ranges[i - 1].start ^ ranges[i].start;
		is_sorted &= ranges[i - 1].start <= ranges[i].start;
	}
	if (is_sorted)
		return;
	AUTO_FREE struct indexed_range *spare = reallocate(NULL, count, sizeof(*spare));

	for (unsigned shift = 0; shift < 64; shift += 8) {
		if (!(uint8_t)(varying_bits >> shift))
			continue;
		sort_by_byte(ranges, spare, count, shift);
		spare = TAKE_AS(ranges, spare);
	}
	index->ranges.items = ranges;
	index->ranges.capacity = count;
}

void range_index_prepare(struct range_index *index)
{
	uint64_t reach = 0;

	sort(index);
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
