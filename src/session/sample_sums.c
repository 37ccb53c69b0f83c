// A profile sink that adds up counters' samples.
#include "session/sample_sums.h"

#include <xxhash.h>

#include "base/number.h"

static bool add_to(struct span *sum, const struct span *sample)
{
	if (sum->thread != sample->thread || sum->name != sample->name || sum->stack != sample->stack ||
	    sum->counter != sample->counter || sample->count > UINT32_MAX - sum->count)
		return false;
	sum->start_ns = MIN(sum->start_ns, sample->start_ns);
	sum->end_ns = MAX(sum->end_ns, sample->end_ns);
	sum->weight += sample->weight;
	sum->count += sample->count;
	return true;
}

static void take_span(void *context, const struct span *span)
{
	struct sample_sums *sums = context;
	struct profile *profile = sums->profile;

	if (span->counter != WALL_TIME) {
		uint32_t key[] = {span->thread, span->name, span->stack, span->counter};
		uint64_t hash = XXH3_64bits(key, sizeof(key)), number = id_map_get(&sums->span_by_hash, hash);

		if (number && add_to(&profile->spans.items[number - 1], span))
			return;
		id_map_set(&sums->span_by_hash, hash, profile->spans.count + 1);
	}
	profile_sink(profile).span(profile, span);
}

static void take_thread(void *context, uint32_t index, const struct thread *thread)
{
	struct profile *profile = ((struct sample_sums *)context)->profile;

	profile_sink(profile).thread(profile, index, thread);
}

static void take_call(void *context, const struct call *call)
{
	struct profile *profile = ((struct sample_sums *)context)->profile;

	profile_sink(profile).call(profile, call);
}

struct profile_sink sample_sums_sink(struct sample_sums *sums)
{
	return (struct profile_sink){take_thread, take_span, take_call, sums};
}

void sample_sums_free(struct sample_sums *sums)
{
	id_map_free(&sums->span_by_hash);
}
