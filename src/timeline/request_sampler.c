// A reservoir of one request for each bucket of a histogram.
#include "timeline/request_sampler.h"

#include "base/number.h"

enum {
	// With four flushes a second, a service with up to 1,000 requests a second loses no detail.
	KEPT_A_FLUSH = 256,
	SIGNIFICANT_BITS = 6, // A bucket is then at most 1/32 of its durations wide.
};

static uint64_t class_of(const struct request *request)
{
	uint64_t shift = saturating_sub(64 - __builtin_clzll(request->duration_ns | 1), SIGNIFICANT_BITS);
	uint64_t bucket = shift << SIGNIFICANT_BITS | request->duration_ns >> shift;

	return (uint64_t)request->group << 32 | (uint64_t)request->flags << 16 | bucket;
}

void request_sampler_add(struct request_sampler *sampler, const struct request *request, uint64_t slow_ns)
{
	uint64_t seen = id_map_get(&sampler->seen, request->group);

	if (seen < KEPT_A_FLUSH)
		id_map_set(&sampler->seen, request->group, seen + 1);
	if (seen < KEPT_A_FLUSH || request->duration_ns >= slow_ns || (request->flags & ~REQUEST_PIPELINED)) {
		sampler->sink->request(sampler->sink->context, request);
		return;
	}

	uint64_t number = id_map_get(&sampler->by_class, class_of(request));
	if (!number) {
		vector_push(&sampler->held, *request);
		id_map_set(&sampler->by_class, class_of(request), sampler->held.count);
		return;
	}

	struct request *held = &sampler->held.items[number - 1];
	uint32_t count = held->count + 1;
	if (nrand48(sampler->seed) % count == 0)
		*held = *request;
	held->count = count;
}

void request_sampler_flush(struct request_sampler *sampler)
{
	vector_for_each (request, &sampler->held)
		sampler->sink->request(sampler->sink->context, request);
	sampler->held.count = 0;
	id_map_free(&sampler->seen);
	id_map_free(&sampler->by_class);
}

void request_sampler_free(struct request_sampler *sampler)
{
	id_map_free(&sampler->seen);
	id_map_free(&sampler->by_class);
	vector_free(&sampler->held);
}
