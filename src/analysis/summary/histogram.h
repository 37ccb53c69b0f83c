// Counts values such as durations, for their percentiles. Its size does not depend on how many there are.
#pragma once

#include "base/id_map.h"

// A zeroed one is empty.
struct histogram {
	uint64_t count, total, least, most;
	struct id_map buckets; // From a rounded value to its count.
};

void histogram_add(struct histogram *histogram, uint64_t value);
void histogram_add_many(struct histogram *histogram, uint64_t value, uint64_t count);
// By nearest rank, to within 0.4%.
uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent);
void histogram_free(struct histogram *histogram);
