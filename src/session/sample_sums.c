// A profile sink that adds up counters' samples.
#include "session/sample_sums.h"

#include <xxhash.h>

#include "base/number.h"

static bool add_to(struct interval *sum, const struct interval *sample)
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

static void take_interval(void *context, const struct interval *interval)
{
	struct sample_sums *sums = context;
	struct profile *profile = sums->profile;

	if (interval->counter != WALL_TIME) {
		uint32_t key[] = {interval->thread, interval->name, interval->stack, interval->counter};
		uint64_t hash = XXH3_64bits(key, sizeof(key)),
			 number = id_map_get(&sums->interval_by_hash, hash);

		if (number && add_to(&profile->intervals.items[number - 1], interval))
			return;
		id_map_set(&sums->interval_by_hash, hash, profile->intervals.count + 1);
	}
	profile_sink(profile).interval(profile, interval);
}

static void take_thread(void *context, uint32_t index, const struct thread *thread)
{
	struct profile *profile = ((struct sample_sums *)context)->profile;

	profile_sink(profile).thread(profile, index, thread);
}

static void take_syscall(void *context, const struct slow_syscall *call)
{
	struct profile *profile = ((struct sample_sums *)context)->profile;

	profile_sink(profile).call(profile, call);
}

static void take_request(void *context, const struct request *request)
{
	struct profile *profile = ((struct sample_sums *)context)->profile;

	profile_sink(profile).request(profile, request);
}

struct profile_sink sample_sums_sink(struct sample_sums *sums)
{
	return (struct profile_sink){take_thread, take_interval, take_syscall, take_request, sums};
}

void sample_sums_free(struct sample_sums *sums)
{
	id_map_free(&sums->interval_by_hash);
}
