// A histogram whose buckets are a fixed share of their values wide.
#include "analysis/summary/histogram.h"

#include "base/number.h"
#include "base/vector.h"

enum { SIGNIFICANT_BITS = 8 }; // A bucket's middle is then within 1/256 of its values.

static uint64_t middle_of_bucket(uint64_t value)
{
	unsigned dropped = saturating_sub(64 - __builtin_clzll(value | 1), SIGNIFICANT_BITS);

	return dropped ? value >> dropped << dropped | UINT64_C(1) << (dropped - 1) : value;
}

void histogram_add_many(struct histogram *histogram, uint64_t value, uint64_t count)
{
	uint64_t bucket = middle_of_bucket(value);

	histogram->least = histogram->count ? MIN(histogram->least, value) : value;
	histogram->count += count;
	histogram->most = MAX(histogram->most, value);
	histogram->total += value * count;
	id_map_set(&histogram->buckets, bucket, id_map_get(&histogram->buckets, bucket) + count);
}

void histogram_add(struct histogram *histogram, uint64_t value)
{
	histogram_add_many(histogram, value, 1);
}

static int compare_keys(const void *a, const void *b)
{
	return COMPARE(((const struct id_entry *)a)->key, ((const struct id_entry *)b)->key);
}

uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent)
{
	AUTO(vector) VECTOR(struct id_entry) buckets = {0};
	uint64_t seen = 0;

	id_map_for_each (entry, &histogram->buckets)
		vector_push(&buckets, *entry);
	vector_sort(&buckets, compare_keys);
	vector_for_each (bucket, &buckets) {
		seen += bucket->value;
		if (seen < histogram->count && seen * 100 >= histogram->count * percent)
			return MIN(MAX(bucket->key, histogram->least), histogram->most);
	}
	return histogram->most;
}

void histogram_free(struct histogram *histogram)
{
	id_map_free(&histogram->buckets);
}
